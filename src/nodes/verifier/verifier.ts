import { catchUpForFinalChecks, deliver, howToInstall } from "../../attempts/delivery/deliver.js";
import { failAttempt, repair } from "../../attempts/failure.js";
import { anotherRound, nextItem } from "../../attempts/items.js";
import { stopped, waitForHelp } from "../../attempts/stops.js";
import { afterRound } from "../../attempts/strategies/retry.js";
import { Stop } from "../../base/errors.js";
import { scoreOf } from "../../check-results/score.js";
import { decidingChecks } from "../../checks/final.js";
import { proofOf } from "../../checks/proof.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import { keepEditsSinceCall } from "../../executors/edits.js";
import { endProcesses } from "../../executors/processes.js";
import type { Assignment } from "../../plan/children.js";
import { describeGain } from "../../plan/improvement.js";
import { describeItems } from "../../plan/items.js";
import type { ListedMilestone, Milestone } from "../../plan/milestone.js";
import { isExpanding, isForEach, isItem, isListed } from "../../plan/milestone.js";
import { childrenOf, currentMilestone, distinct, finalChecks, updateMilestone } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { claimOf, NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { awaitsFirstRun, Draft, filesOf, improvingOf } from "../../state-access.js";
import { examine } from "./examine.js";
import { finish } from "./finish.js";
import { runBeforePlanning } from "./first-run.js";
import { improve } from "./improve.js";
import { overrulesPlanner } from "./overrule.js";
import { startMilestone } from "./start-milestone.js";
import { handBackForNotes } from "./unread-notes.js";

/** The only node that can finish a milestone or the job. It also starts each milestone. */
export async function verifier(state: State, run: RunContext): Promise<Update> {
  // End the model's processes first, so that a check neither talks to a leftover server nor races with its writes.
  const ended = await endProcesses(state, run);
  if (ended) return ended;
  if (awaitsFirstRun(state)) return runBeforePlanning(state, run);
  const milestone = currentMilestone(state.plan);
  if (milestone && (milestone.status === "pending" || (isForEach(milestone) && !milestone.items)))
    return startMilestone(state, run, milestone);
  if (!milestone && state.assignment) return handIn(state, run, state.assignment);
  const edits = await keepEditsSinceCall(state, run);
  if (edits) return edits;
  const handedBack = await handBackForNotes(state, run);
  if (handedBack) return handedBack;
  const caughtUp = (!milestone || isLast(state, milestone)) && (await catchUpForFinalChecks(state, run));
  if (caughtUp) return caughtUp;
  if (!milestone) return verifyJob(state, run);
  if (isListed(milestone)) return endRound(state, run, milestone);
  const improving = improvingOf(state);
  return (improving && (await improve(state, run, improving))) ?? verifyMilestone(state, run, milestone);
}

const isLast = ({ plan }: State, milestone: Milestone) => milestone === plan.milestones.at(-1) && !isItem(milestone);

async function verifyMilestone(state: State, run: RunContext, milestone: Milestone): Promise<Update> {
  const { baseline, verified } = filesOf(state);
  const { update, failure, pending, results } = await examine(state, run, {
    checks: distinct([...milestone.checks, ...state.job.invariants]),
    since: isExpanding(milestone) ? baseline : verified,
    // The last milestone concludes the job, so that the executor, and not the planner, is told what is wrong.
    concludes: isLast(state, milestone),
  });
  if (pending) return update;
  const draft = new Draft(state);
  draft.apply(update);
  if (failure && milestone.recheck && !isExpanding(milestone)) {
    // The model has not claimed to be done, so this does not count as a failed attempt.
    const { window, plan } = draft.state;
    return draft.apply({
      window: await appendNote(run, window, notes.recheckFailed(failure.evidence ?? failure.cause)),
      turn: NEW_ATTEMPT,
      plan: updateMilestone(plan, milestone.id, { recheck: undefined }),
    });
  }
  if (failure) {
    if (await overrulesPlanner(draft, run, milestone, failure)) return draft.update;
    const score = failure.checks && scoreOf([...results.values()], milestone.checks, state.job.invariants);
    const next = isExpanding(milestone)
      ? repair(draft.state, run, failure, milestone.id)
      : failAttempt(draft.state, run, { ...failure, score });
    return draft.apply(await next);
  }
  const parts = childrenOf(state.plan, milestone.id).map(({ title }) => title);
  const claim = claimOf(state.turn);
  const summary = isExpanding(milestone) && parts.length > 0 ? parts.join("; ") : (claim ?? milestone.summary);
  return {
    ...draft.update,
    ...(await finish(draft.state, run, milestone, summary)),
    ...(claim !== undefined && { closingWords: claim }),
  };
}

async function endRound(state: State, run: RunContext, group: ListedMilestone): Promise<Update> {
  const { items } = group;
  const next = afterRound(items, group.attempts);
  if (next === "finish") return finish(state, run, group, describeItems(items));
  if (next === "again") return nextItem(state, run, group, await anotherRound(run, group));
  const left = items.total - items.done;
  const notDone = left === 1 ? "1 item is" : `${left} items are`;
  const reason = `Stuck on milestone ${group.id}: ${notDone} not done, out of ${items.total}.`;
  return waitForHelp(run, reason, `${describeItems(items)}\nApproving, or a hint, tries only those again.`);
}

/** Ends a child. The parent checks the work again after merging it. */
async function handIn(state: State, run: RunContext, assignment: Assignment): Promise<Update> {
  const cause = whyGivenUp(assignment);
  if (cause !== undefined) return stopped(run, new Stop("failed", `Its work is given up: ${cause}`, { final: true }));
  const reason = "Its checks passed, in its own copy.";
  const { checkout } = run;
  const files = { ...filesOf(state), snapshot: await checkout.takeWithResults() };
  await run.record({ type: "job_verified", reason, proof: proofOf({ ...state, files }) });
  const unstorable = checkout.storage.snapshots.unstorable.length > 0;
  return { status: "complete", reason, files, ...(unstorable && { assignment: { ...assignment, unstorable } }) };
}

function whyGivenUp(assignment: Assignment): string | undefined {
  if ("race" in assignment) return assignment.lost;
  return assignment.failed.length === assignment.items.length ? assignment.failed[0]?.cause : undefined;
}

async function verifyJob(state: State, run: RunContext): Promise<Update> {
  const { checks, author } = finalChecks(state.job, state.plan);
  const gains = Object.values(state.improvements).map((each) => `The number went ${describeGain(each)}.`);
  if (checks.length + gains.length === 0) return repair(state, run, { cause: "there is nothing to check." });
  const { update, failure, pending } = await examine(state, run, {
    checks: await decidingChecks(run.query, run.thread.id, state),
    since: filesOf(state).baseline,
    concludes: true,
  });
  if (pending) return update;
  const checked = { ...state, ...update };
  if (failure) return { ...update, ...(await repair(checked, run, failure)) };
  const delivered = await deliver(checked, run);
  if ("again" in delivered) return { ...update, ...delivered.again };
  const passed =
    checks.length > 0 ? `The ${author}'s checks passed${run.settings.dryRun ? ", in a dry run" : ""}.` : [];
  const reason = gains.concat(passed, delivered.caveats).join(" ") + (await howToInstall(checked, run));
  await run.record({ type: "job_verified", reason, proof: proofOf(checked) });
  return { ...update, status: "complete", reason };
}
