import { digest } from "../base/text.js";
import type { Query } from "../db/database.js";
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

/** State can be edited by anyone who drives the graph, so "complete" counts only with the verifier's own record. */
export async function isProven(query: Query, thread: string, state: Verified): Promise<boolean> {
  if (currentMilestone(state.plan)) return false;
  // In schema 5 and before, a repair's checks decided in place of the owner's. Those verdicts remain valid.
  const { job, plan, files } = state;
  const proofs = [proofOf(state), digest([files?.snapshot, finalChecks(job, plan, plan.milestones.at(-1)).checks])];
  return (await readEvents(query, thread, "verified", 100)).some(
    ({ fields }) => fields?.type === "job_verified" && proofs.includes(fields.proof),
  );
}
