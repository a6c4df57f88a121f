import { isKeys } from "../base/types.js";
import type { Job, JobInput } from "./schema.js";

/** Some of a job's keys. A set of keys is merged into the one that it meets, any other value replaces, and null removes. */
export type JobPatch = { [Key in keyof JobInput]?: JobInput[Key] | null };

/** The result is still to be parsed. */
export function mergeJob(job: Job, patch: JobPatch): JobInput {
  const merge = (base: unknown, change: unknown): unknown => {
    if (!isKeys(change)) return change === undefined ? base : change;
    const old = isKeys(base) ? base : {};
    const merged = Object.entries(change).map(([key, value]) => [key, merge(old[key], value)]);
    return Object.fromEntries(
      Object.entries({ ...old, ...Object.fromEntries(merged) }).filter(([key]) => change[key] !== null),
    );
  };
  return merge(job, patch) as JobInput;
}
