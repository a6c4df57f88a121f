import { readFile } from "node:fs/promises";
import { wellFormedJson } from "../../base/text.js";
import type { Report } from "../../status/markdown.js";
import type { Reader, Thread } from "../../status/read.js";
import { readReport } from "../../status/report.js";
import { type Chart, chartOf } from "./chart.js";
import { type Overview, overviewOf } from "./thread.js";

export interface ReportView {
  overview: Overview;
  report: Report;
  chart: Chart;
}

export async function viewReport(services: Reader, thread: Thread): Promise<ReportView> {
  const overview = await overviewOf(services, thread);
  const report = await readReport(services, thread.state, overview);
  return { overview, report, chart: await chartOf(services, thread) };
}

/** The page, as one file with its script and its styles. */
export const readPage = (): Promise<string> => readFile(new URL(import.meta.resolve("#page")), "utf8");

/** The page with one report in it, which it then shows without calling any server. */
export async function reportAsHtml(services: Reader, thread: Thread): Promise<string> {
  const json = wellFormedJson(await viewReport(services, thread)).replaceAll("<", "\\u003c");
  return (await readPage()).replace(
    "<!--report-->",
    () => `<script type="application/json" id="report">${json}</script>`,
  );
}
