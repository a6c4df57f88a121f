import { waitFor } from "../../attempts/stops.js";
import { oneLine } from "../../base/text.js";
import type { Failure } from "../../check-results/outcome.js";
import { anyFailedBefore } from "../../checks/record.js";
import { verify } from "../../checks/verify.js";
import type { Check } from "../../job/checks.js";
import { plannersChecks, withoutChecks } from "../../plan/authors.js";
import type { Milestone } from "../../plan/milestone.js";
import { checkKey, describeCheck } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { type Draft, filesOf } from "../../state-access.js";

/**
 * Handles a milestone in which only the planner's checks have failed. They are dropped if the owner's checks show that
 * the work is right. A check that the executor disputes is dropped if the owner's checks will decide later. If the
 * owner's checks are no evidence, the owner is asked.
 * @returns False if the failure stands.
 */
export async function overrulesPlanner(
  draft: Draft,
  run: RunContext,
  milestone: Milestone,
  { checks = [] }: Failure,
): Promise<boolean> {
  const { job, plan, checking, turn } = draft.state;
  const droppable = plannersChecks(job, milestone).map(checkKey);
  const keys = checks.map(checkKey);
  if (keys.length === 0 || !keys.every((key) => droppable.includes(key))) return false;
  const drop = async (why: string) => {
    for (const check of checks) await run.record({ type: "check_overruled", check: describeCheck(check), why });
    draft.apply({ plan: withoutChecks(plan, keys) });
    return true;
  };

  const ownersAreEvidence = anyFailedBefore(checking, job.done_when);
  if (ownersAreEvidence) {
    const files = filesOf(draft.state);
    const owners = await verify(run, {
      files,
      checking,
      checks: job.done_when,
      since: files.baseline,
      inAdvance: true,
    });
    draft.apply({ files: owners.files });
    if (!owners.failure) return drop("your checks failed before the work, and pass now");
  }

  const dispute = turn.phase === "verifying" ? turn.dispute : undefined;
  if (!dispute || keys.some((key) => key !== dispute.key)) return false;
  if (ownersAreEvidence)
    return milestone !== plan.milestones.at(-1) && drop(`the model disputes it, and yours will decide: ${dispute.why}`);
  const check = describeCheck(checks[0] as Check);
  const reason = `The model disputes the planner's check ${oneLine(check, 200)}.`;
  const text = `${reason}\nIts reason: ${dispute.why}\nNo check of yours shows whether the work is right. Approve to drop this one.`;
  draft.apply(await waitFor(run, { reason, needs: [{ kind: "dispute", text, check, key: dispute.key }] }));
  return true;
}
