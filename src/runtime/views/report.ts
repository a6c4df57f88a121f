import { readFile } from "node:fs/promises";
import { wellFormedJson } from "../../base/text.js";
import { type Report, readReport } from "../../engine/report.js";
import type { Thread } from "../../graph/threads.js";
import type { Context } from "../context.js";
import { type Chart, chartOf } from "./chart.js";
import { type Overview, overviewOf } from "./thread.js";

export interface ReportView {
  overview: Overview;
  report: Report;
  chart: Chart;
}

export async function viewReport(context: Context, thread: Thread): Promise<ReportView> {
  const overview = await overviewOf(context, thread);
  const { status, reason, budget } = overview;
  const report = await readReport(
    context.db.query,
    thread.row.id,
    { ...thread.state, status, reason },
    budget.currency,
  );
  return { overview, report, chart: await chartOf(context, thread) };
}

/** The page, as one file with its script and its styles. */
export const readPage = (): Promise<string> => readFile(new URL(import.meta.resolve("#page")), "utf8");

/** The page with one report in it, which it then shows without calling any server. */
export async function reportAsHtml(context: Context, thread: Thread): Promise<string> {
  const json = wellFormedJson(await viewReport(context, thread)).replaceAll("<", "\\u003c");
  return (await readPage()).replace(
    "<!--report-->",
    () => `<script type="application/json" id="report">${json}</script>`,
  );
}
