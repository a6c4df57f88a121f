import { sameJson } from "../base/text.js";
import { usedUp } from "../budget/limits.js";
import type { Spent } from "../db/spend.js";
import { parseJob } from "../job/parse.js";
import { rewriteJob, type WrittenJob } from "../job/rewrite.js";
import type { Job } from "../job/schema.js";
import { settingsOf } from "../job/settings.js";
import type { Thread } from "../status/read.js";
import { jobInForce, withChoices, withProposals } from "./job-in-force.js";

/* A whole job amends a thread as an edit: either of what `longhaul job` printed, or of the owner's own file. */

/** Applies an edit of the printed job. A planner's proposal that the owner left unchanged stays the planner's. */
export function editOfPrinted(thread: Thread, written: WrittenJob): Job {
  const { job: shown } = jobInForce(thread);
  const edited = rewriteJob(shown, shown, written, []);
  const unlessEdited = <T>(part: (of: Job) => T): T =>
    part(sameJson(part(edited), part(shown)) ? thread.state.job : edited);
  const [protect, trust] = [unlessEdited((of) => of.workspace.protect), unlessEdited((of) => of.workspace.trust)];
  return {
    ...edited,
    workspace: { ...edited.workspace, protect, trust },
    done_when: unlessEdited((of) => of.done_when),
  };
}

export function editOfFile(thread: Thread, written: WrittenJob, spent: Spent): Job {
  const { row, state } = thread;
  const inForce = withChoices(state.job, settingsOf(row));
  // The owner's `protect` list would replace the planner's, so the planner's is counted as in force.
  if (written.job.workspace.protect) inForce.workspace.protect = withProposals(inForce, state).workspace.protect;
  // If the job as written is unknown, any protected pattern may have come from a flag.
  const unknown = { ...state.job, workspace: { isolation: written.job.workspace.isolation } };
  const earlier = parseJob(row.writtenJob ? JSON.parse(row.writtenJob) : unknown);
  return rewriteJob(inForce, earlier, written, usedUp(written.job.budget, spent, Date.now()));
}
