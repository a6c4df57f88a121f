import { isKeys } from "../base/types.js";
import type { Job, JobInput } from "./schema.js";

/** A partial job. An object is merged into the existing object, null removes a key, and any other value replaces. */
export type JobPatch = { [Key in keyof JobInput]?: JobInput[Key] | null };

/** Merges a patch into a job. The caller must still parse the result. */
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
