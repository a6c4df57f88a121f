import type { LonghaulGraph } from "./graph/build.js";
import { readJobFile } from "./job/file.js";
import type { JobInput } from "./job/schema.js";
import { Longhaul, type LonghaulOptions } from "./threads/longhaul.js";

export { BusyError, DatabaseError, UsageError } from "./base/errors.js";
export { type CheckDefinition, defineCheck } from "./checks/custom.js";
export type { Logged as LogLine } from "./db/entries.js";
export type { DriveOptions as ResumeOptions } from "./graph/drive.js";
export type { JobInput as Job } from "./job/schema.js";
export type { Decision } from "./status/decisions.js";
export type { ThreadStatus } from "./status/describe.js";
export { Longhaul, type LonghaulOptions, type RunOptions } from "./threads/longhaul.js";
export type { Verdict } from "./threads/recheck.js";
export type { Outcome } from "./threads/tasks/task.js";
export { defineTool, type ToolDefinition } from "./tools/define.js";

/** The compiled graph with its Postgres saver, for those who drive it with LangGraph's own API. */
export function buildGraph(options?: LonghaulOptions): LonghaulGraph {
  return new Longhaul(options).graph;
}

/** Reads a YAML or JSON job file. `vars` fills its `{name}` placeholders. */
export async function loadJob(file: string, vars?: Record<string, string>): Promise<JobInput> {
  return (await readJobFile(file, vars)).job;
}
