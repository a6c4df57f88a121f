import type { Job } from "./schema.js";

/* `deliver: each` turns each item into a job of its own, so no thread ever runs the original job. */

export const IS_MANY_THREADS =
  "`each` makes a thread for each item, so it takes `longhaul run` or the library's `runEach`";

export const eachOf = ({ milestones }: Job) => milestones?.find(({ deliver }) => deliver === "each");

/** Returns the job as a single thread would run it, so that it can be validated before the items begin. */
export function asOneThread(job: Job): Job {
  const each = eachOf(job);
  return each ? { ...onBranch(job), milestones: [{ ...each, deliver: undefined }] } : job;
}

export const onBranch = (job: Job): Job => ({ ...job, workspace: { ...job.workspace, isolation: "copy" } });
