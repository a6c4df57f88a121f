import { stringify } from "yaml";
import { sameJson } from "../base/text.js";
import { isKeys } from "../base/types.js";
import { parseJob } from "./parse.js";
import type { Job } from "./schema.js";

/** The thread and job version that a job file was printed from. The first line names both, for `amend` to check. */
export interface Printed {
  thread: string;
  version: string;
}

const FIRST_LINE = /^\W*# Version (\w+) of the job of thread (\S+)/m;

export function printedFrom(text: string): Printed | undefined {
  const [, version, thread] = FIRST_LINE.exec(text.slice(0, 1000)) ?? [];
  return version && thread ? { thread, version } : undefined;
}

/** A job file that says only what differs from the defaults. */
export function printJob(job: Job, { thread, version }: Printed, comments: string[]): string {
  const heading = [`Version ${version} of the job of thread ${thread}`, ...comments].map((line) => `# ${line}\n`);
  const defaults = { ...parseJob({ goal: "-" }), goal: undefined };
  return heading.join("") + stringify(withoutDefaults(job, defaults), { lineWidth: 0, aliasDuplicateObjects: false });
}

function withoutDefaults(value: unknown, usual: unknown): unknown {
  if (sameJson(value, usual)) return undefined;
  if (!isKeys(value) || !isKeys(usual)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withoutDefaults(field, usual[key])]));
}
