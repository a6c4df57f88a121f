import { accept, deliverDue } from "../../attempts/delivery/branch.js";
import { afterItem } from "../../attempts/items.js";
import { leaveRace } from "../../attempts/racer.js";
import { waitFor } from "../../attempts/stops.js";
import { listSome, oneLine } from "../../base/text.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { takeBackups } from "../../checkout/take-backups.js";
import { checkList, sections } from "../../context/prompts/shared.js";
import { raceAssigned } from "../../plan/children.js";
import { isGroup, isItem, type Milestone } from "../../plan/milestone.js";
import { distinct, updateMilestone, withChildren } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";

/** Ends a milestone that has passed. A milestone that needs approval counts as verified only once it is approved. */
export async function finish(state: State, run: RunContext, milestone: Milestone, summary?: string): Promise<Update> {
  const { id, title } = milestone;
  const turn = { ...NEW_ATTEMPT, point: `milestone:${id}` };
  // A finished subtree collapses to its summary.
  const plan = updateMilestone(withChildren(state.plan, id, []), id, {
    status: "done",
    summary: summary && oneLine(summary, 500),
    recheck: undefined,
    step: run.ledger.spent.steps,
  });
  if (raceAssigned(state.assignment)) return leaveRace({ ...state, plan });
  const passed = {
    plan,
    turn,
    window: { ...state.window, fold: { milestone: id } },
    ...(state.best && { best: null }),
  };
  // The parts of an expanded milestone are approved with it.
  const needsApproval =
    milestone.approve || (milestone.parent === undefined && state.job.approve.includes("milestones"));
  if (isItem(milestone) || !needsApproval) {
    const accepted = await accept(state, run, milestone);
    // Back up the ignored files that the milestone created, so that a later rollback can restore them.
    const { storage } = run.checkout;
    if (storage.owners && milestone !== state.plan.milestones.at(-1))
      await takeBackups(storage, { sandboxed: true, fresh: false });
    const delivered = { ...passed, ...accepted, ...(await deliverDue({ ...state, ...accepted }, run)) };
    if (!isItem(milestone)) return delivered;
    return {
      ...delivered,
      ...(await afterItem({ ...state, ...delivered, window: state.window }, run, milestone)),
      turn,
    };
  }

  const files = filesOf(state);
  const changed = pathsOf(
    await run.checkout.trees.diff(isGroup(milestone) ? files.baseline : files.verified, files.snapshot),
  );
  const text = sections(
    `${id}: ${title}`,
    checkList("Passed:", distinct([...milestone.checks, ...state.job.invariants])),
    `Changed${isGroup(milestone) ? " so far" : ""}: ${listSome(changed, 30) || "nothing"}`,
    summary && (isGroup(milestone) ? summary : `The model says: ${summary}`),
  );
  const reason = `Milestone ${id} passed its checks, and needs approval.`;
  const needs = [{ kind: "milestone" as const, text, milestone: id, unverified: true }];
  return { ...passed, ...(await waitFor(run, { reason, needs })) };
}
