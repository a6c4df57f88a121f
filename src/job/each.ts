import type { Job } from "./schema.js";

/* `deliver: each` makes a job of each item, so no thread ever has such a job itself. */

export const IS_MANY_THREADS =
  "`each` makes a thread for each item, so it takes `longhaul run` or the library's `runEach`";

export const eachOf = ({ milestones }: Job) => milestones?.find(({ deliver }) => deliver === "each");

/** The job as one thread would do it, for what is checked before the items begin. */
export function asOneThread(job: Job): Job {
  const each = eachOf(job);
  return each ? { ...onBranch(job), milestones: [{ ...each, deliver: undefined }] } : job;
}

export const onBranch = (job: Job): Job => ({ ...job, workspace: { ...job.workspace, isolation: "copy" } });
