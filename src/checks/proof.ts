import { digest } from "../base/text.js";
import type { Query } from "../db/database.js";
import { readInbox } from "../db/inbox.js";
import { readEvents } from "../db/log.js";
import type { Job } from "../job/schema.js";
import { currentMilestone, finalChecks, type Plan } from "../plan/plan.js";
import type { Files } from "../run/files.js";

interface Verified {
  job: Job;
  plan: Plan;
  files: Files | null;
}

/** Binds a verdict to the exact files and checks that earned it. */
export const proofOf = ({ job, plan, files }: Verified): string =>
  digest([files?.snapshot, finalChecks(job, plan).checks]);

/** A note can come at the last moment. The job is then not complete until a model has read it. */
export async function hasLateNote(
  query: Query,
  thread: string,
  { steering }: { steering: string[] },
): Promise<boolean> {
  return (await readInbox(query, thread)).steering.some(({ text }) => !steering.includes(text));
}

/** State can be edited by anyone who drives the graph, so "complete" counts only with the verifier's own record. */
export async function isProven(query: Query, thread: string, state: Verified): Promise<boolean> {
  if (currentMilestone(state.plan)) return false;
  // In schema 5 and before, a repair's checks decided in place of the owner's. Those verdicts stand.
  const { job, plan, files } = state;
  const proofs = [proofOf(state), digest([files?.snapshot, finalChecks(job, plan, plan.milestones.at(-1)).checks])];
  return (await readEvents(query, thread, "verified", 100)).some(
    ({ fields }) => fields?.type === "job_verified" && proofs.includes(fields.proof),
  );
}
