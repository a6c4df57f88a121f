import { listSome, oneLine } from "../../base/text.js";
import { proofOf, verify } from "../../checks/verify.js";
import { checkList, sections } from "../../context/prompts/shared.js";
import type { Run } from "../../graph/run.js";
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
import type { Files, State, Update } from "../../state.js";
import { deliver, publish } from "../shared/delivery.js";
import { failAttempt, repair, stuck } from "../shared/escalation.js";
import { afterItem, anotherRound, decidingChecks, nextItem } from "../shared/items.js";
import { filesOf, pathsOf } from "../shared/recovery.js";
import { waitFor } from "../shared/waiting.js";
import { open } from "./start-milestone.js";

/** The only node that can finish a milestone or the job. It also opens each milestone. */
export function verifier(state: State, run: Run): Promise<Update> {
  const milestone = currentMilestone(state.plan);
  if (!milestone) return verifyJob(state, run);
  if (milestone.status === "pending" || (milestone.for_each && !milestone.items)) return open(state, run, milestone);
  return milestone.items ? endRound(state, run, milestone, milestone.items) : verifyMilestone(state, run, milestone);
}

async function verifyMilestone(state: State, run: Run, milestone: Milestone): Promise<Update> {
  const { baseline, verified } = filesOf(state);
  const checks = distinct([...milestone.checks, ...state.job.invariants]);
  const { files, setback, waiting } = await verify(state, run, checks, milestone.expand ? baseline : verified);
  if (waiting) return waiting;
  const checked = { ...state, files };
  if (setback)
    return {
      files,
      ...(await (milestone.expand ? repair(checked, run, setback, milestone.id) : failAttempt(checked, run, setback))),
    };
  const parts = childrenOf(state.plan, milestone.id).map(({ title }) => title);
  return finish(state, run, milestone, files, milestone.expand ? oneLine(parts.join("; "), 500) : state.turn.claim);
}

/** Each item has passed its own checks, or failed. One that failed keeps the whole from passing. */
async function endRound(state: State, run: Run, group: Milestone, items: Items): Promise<Update> {
  if (items.done === items.total) return finish(state, run, group, filesOf(state), describeItems(items));
  if (group.attempts > items.attempt) return nextItem(state, run, group, await anotherRound(run, group, items));
  const reason = `Stuck on milestone ${group.id}: ${items.total - items.done} of its ${items.total} items are not done.`;
  return stuck(run, reason, `${describeItems(items)}\nApproving, or a hint, tries only those again.`);
}

async function finish(state: State, run: Run, milestone: Milestone, files: Files, summary?: string): Promise<Update> {
  const { id, title } = milestone;
  await run.record({ kind: "milestone", text: `Verified ${id}: ${title}` });
  const turn = { steps: 0, point: `milestone:${id}` };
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
    await run.workspace.snapshots.diff(isGroup(milestone) ? files.baseline : files.verified, files.snapshot),
  );
  const text = sections(
    `${id}: ${title}`,
    checkList("Passed:", distinct([...milestone.checks, ...state.job.invariants])),
    `Changed${isGroup(milestone) ? " so far" : ""}: ${listSome(changed, 30) || "nothing"}`,
    summary && (isGroup(milestone) ? summary : `The model says: ${summary}`),
  );
  const reason = `Milestone ${id} passed its checks, and needs approval.`;
  return { ...passed, ...(await waitFor(run, reason, { kind: "milestone", text, milestone: id })) };
}

async function verifyJob(state: State, run: Run): Promise<Update> {
  const { checks, author } = finalChecks(state.job, state.plan);
  if (checks.length === 0) return repair(state, run, { cause: "there is nothing to check." });
  const deciding = await decidingChecks(run.lease.db.query, run.lease.thread, state);
  const { files, setback, waiting } = await verify(state, run, deciding, filesOf(state).baseline);
  if (waiting) return waiting;
  if (setback) return { files, ...(await repair(state, run, setback)) };
  await publish(state.delivery, run);
  const reason = `The ${author}'s checks passed${run.settings.dryRun ? ", in a dry run" : ""}.`;
  await run.record({ kind: "verified", text: reason, detail: proofOf({ ...state, files }) });
  return { files, status: "complete", reason };
}
