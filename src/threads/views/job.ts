import { stringify } from "yaml";
import { canonicalJson } from "../../base/text.js";
import { parseJob } from "../../job/parse.js";
import { budgetOf } from "../../job/settings.js";
import type { Thread } from "../../status/read.js";

const isKeys = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function withoutDefaults(value: unknown, usual: unknown): unknown {
  if (canonicalJson(value) === canonicalJson(usual)) return undefined;
  if (!isKeys(value) || !isKeys(usual)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withoutDefaults(field, usual[key])]));
}

/** The job in force, as a job file that says only what differs from the defaults. */
export function jobText({ row, state }: Thread): string {
  const job = { ...parseJob(state.job), budget: budgetOf(state.job, JSON.parse(row.settings)) };
  return stringify(withoutDefaults(job, { ...parseJob({ goal: "-" }), goal: undefined }), { lineWidth: 0 });
}
