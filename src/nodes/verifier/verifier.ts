import { listSome, oneLine } from "../../base/text.js";
import { decidingChecks } from "../../checks/final.js";
import { proofOf } from "../../checks/proof.js";
import { type Verification, verify } from "../../checks/verify.js";
import { checkList, sections } from "../../context/prompts/shared.js";
import type { Check } from "../../job/checks.js";
import { describeItems } from "../../plan/items.js";
import {
  childrenOf,
  currentMilestone,
  distinct,
  finalChecks,
  type Items,
  isGroup,
  type Milestone,
  updateMilestone,
  withChildren,
} from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { pathsOf } from "../../workspace/snapshots/trees.js";
import { filesOf } from "../shared/current.js";
import { deliver, publish } from "../shared/delivery.js";
import { keepEditsSinceCall } from "../shared/edits.js";
import { failAttempt, repair, waitForHelp } from "../shared/escalation.js";
import { afterItem, anotherRound, nextItem } from "../shared/items.js";
import { waitFor } from "../shared/waiting.js";
import { startMilestone } from "./start-milestone.js";

/** The only node that can finish a milestone or the job. It also starts each milestone. */
export async function verifier(state: State, run: RunContext): Promise<Update> {
  const milestone = currentMilestone(state.plan);
  if (milestone && (milestone.status === "pending" || (milestone.for_each && !milestone.items)))
    return startMilestone(state, run, milestone);
  const edits = await keepEditsSinceCall(state, run);
  if (edits) return edits;
  if (!milestone) return verifyJob(state, run);
  return milestone.items ? endRound(state, run, milestone, milestone.items) : verifyMilestone(state, run, milestone);
}

/** Runs the checks, unless the owner has said no to a `human` check, which already fails the attempt. */
async function runChecks(state: State, run: RunContext, checks: Check[], since: string): Promise<Verification> {
  const files = filesOf(state);
  const { objection } = state.turn;
  if (objection !== undefined) return { files, setback: { cause: "the owner said no.", evidence: objection } };
  const { setback, ...verified } = await verify(run, files, checks, since);
  return { ...verified, setback: setback && { ...setback, falseClaim: true } };
}

async function verifyMilestone(state: State, run: RunContext, milestone: Milestone): Promise<Update> {
  const { baseline, verified } = filesOf(state);
  const checks = distinct([...milestone.checks, ...state.job.invariants]);
  const { files, setback, personNeeded } = await runChecks(state, run, checks, milestone.expand ? baseline : verified);
  if (personNeeded) return waitFor(run, personNeeded);
  const checked = { ...state, files };
  if (setback)
    return {
      files,
      ...(await (milestone.expand ? repair(checked, run, setback, milestone.id) : failAttempt(checked, run, setback))),
    };
  const parts = childrenOf(state.plan, milestone.id).map(({ title }) => title);
  return finish(state, run, milestone, files, milestone.expand ? oneLine(parts.join("; "), 500) : state.turn.claim);
}

/** Ends a round of `for_each` items. An item that failed keeps the whole milestone from passing. */
async function endRound(state: State, run: RunContext, group: Milestone, items: Items): Promise<Update> {
  if (items.done === items.total) return finish(state, run, group, filesOf(state), describeItems(items));
  if (group.attempts > items.attempt) return nextItem(state, run, group, await anotherRound(run, group, items));
  const reason = `Stuck on milestone ${group.id}: ${items.total - items.done} of its ${items.total} items are not done.`;
  return waitForHelp(run, reason, `${describeItems(items)}\nApproving, or a hint, tries only those again.`);
}

async function finish(
  state: State,
  run: RunContext,
  milestone: Milestone,
  files: Files,
  summary?: string,
): Promise<Update> {
  const { id, title } = milestone;
  await run.record({ type: "milestone_verified", name: id, title });
  const turn = { ...NEW_ATTEMPT, point: `milestone:${id}` };
  const passed: Update = {
    // A finished subtree collapses to its summary.
    plan: updateMilestone(withChildren(state.plan, id, []), id, {
      status: "done",
      summary,
      step: run.ledger.spent.steps,
    }),
    files: { ...files, verified: files.snapshot },
    ...(!(isGroup(milestone) && files.snapshot === files.verified) &&
      (await deliver(state, run, files.snapshot, `${id}: ${title}`))),
    turn,
  };
  if (milestone.item) return { ...passed, ...(await afterItem({ ...state, ...passed }, run, milestone)), turn };

  passed.window = { ...state.window, fold: { milestone: id } };
  // The parts of an expanded milestone are approved with it.
  if (!milestone.approve && (milestone.parent !== undefined || !state.job.approve.includes("milestones")))
    return passed;
  const changed = pathsOf(
    await run.workspace.trees.diff(isGroup(milestone) ? files.baseline : files.verified, files.snapshot),
  );
  const text = sections(
    `${id}: ${title}`,
    checkList("Passed:", distinct([...milestone.checks, ...state.job.invariants])),
    `Changed${isGroup(milestone) ? " so far" : ""}: ${listSome(changed, 30) || "nothing"}`,
    summary && (isGroup(milestone) ? summary : `The model says: ${summary}`),
  );
  const reason = `Milestone ${id} passed its checks, and needs approval.`;
  return { ...passed, ...(await waitFor(run, { reason, needs: [{ kind: "milestone", text, milestone: id }] })) };
}

async function verifyJob(state: State, run: RunContext): Promise<Update> {
  const { checks, author } = finalChecks(state.job, state.plan);
  if (checks.length === 0) return repair(state, run, { cause: "there is nothing to check." });
  const deciding = await decidingChecks(run.query, run.thread.id, state);
  const { files, setback, personNeeded } = await runChecks(state, run, deciding, filesOf(state).baseline);
  if (personNeeded) return waitFor(run, personNeeded);
  if (setback) return { files, ...(await repair(state, run, setback)) };
  await publish(state.delivery, run);
  const reason = `The ${author}'s checks passed${run.settings.dryRun ? ", in a dry run" : ""}.`;
  await run.record({ type: "job_verified", reason, proof: proofOf({ ...state, files }) });
  return { files, status: "complete", reason };
}
