import { clip, oneLine } from "../base/text.js";
import type { Failure } from "../check-results/outcome.js";
import { addDeadEnd, addReceipts, receiptsIn, undoReceipts } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import type { PlanningReason } from "../context/prompts/planner.js";
import { sections } from "../context/prompts/shared.js";
import { appendNote, emptied } from "../context/window.js";
import { currentMilestone, type Milestone, updateMilestone } from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { RunContext, Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import { claimOf, NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { activeMilestone, filesOf } from "../state-access.js";
import { splitBatch } from "./batches.js";
import { afterItem } from "./items.js";
import { waitFor } from "./stops.js";
import { afterFailure, replanOrAsk } from "./strategies/retry.js";

/* Carries out what strategies/retry.ts decides about a failure. */

export async function failAttempt(state: State, run: RunContext, failure: Failure): Promise<Update> {
  const { cause, evidence = "", hopeless, falseClaim } = failure;
  const milestone = activeMilestone(state);
  const setbacks = state.setbacks + 1;
  const history = { failures: setbacks, replans: state.plan.replans, isItem: Boolean(milestone.item), hopeless };
  const next = afterFailure(history, run.budget);
  await run.record({
    type: "setback",
    subject: milestone.id,
    cause,
    next,
    attempt: milestone.attempts + 1,
    falseClaim,
  });
  // A small model may answer its brief by finishing at once.
  const finishedAtOnce = falseClaim && state.turn.steps <= 1 && state.files?.snapshot === state.files?.verified;
  const told = () =>
    appendNote(
      run,
      state.window,
      sections(
        notes.attemptFailed(cause, evidence),
        finishedAtOnce ? notes.nothingChanged : falseClaim && milestone.members && notes.onlyFailedItems,
      ),
    );

  if (next === "retry") return { ...anotherAttempt(state), setbacks, window: await told() };

  if (next === "skip") {
    const split = milestone.members && (await splitBatch(state, run, milestone));
    if (split?.isSplit) return split.update;
    const undone = await undoMilestone({ ...state, ...split?.update }, run, milestone);
    return { ...undone, ...(await afterItem({ ...state, ...undone }, run, milestone, cause)) };
  }

  const whole = `${milestone.id} (${milestone.title}): ${cause}\n${evidence}`.trimEnd();
  const claim = claimOf(state.turn);
  const tried = claim ? ` Tried: ${oneLine(claim, 150)}` : "";
  const deadEnd = oneLine(`${milestone.id} (${oneLine(milestone.title, 60)}): ${cause}${tried} ${evidence}`, 500);
  const knowledge = addDeadEnd(state.knowledge, deadEnd);

  if (next === "stuck") {
    const waiting = await waitForHelp(run, `Stuck on milestone ${milestone.id}: ${cause}`, evidence);
    return { ...waiting, knowledge, turn: NEW_ATTEMPT, window: await told() };
  }

  const again = replan(state, { why: "replan", evidence: whole, within: milestone.parent });
  return { ...again, ...(await undoMilestone({ ...state, knowledge }, run, milestone)) };
}

/** Takes back what a milestone did: its files, its turns and, through the compensator, its reversible actions. */
async function undoMilestone(
  state: State,
  run: Using<"outside" | "plan" | "sizes" | "transcript" | "checkout">,
  { id, since = 0 }: Milestone,
): Promise<Update> {
  const files = filesOf(state);
  await run.checkout.restore(files.verified, { cause: "failed_milestone", of: id });
  await noteChanges(run, files.snapshot, files.verified, { by: "rollback" });
  const earned = receiptsIn(await run.transcript.read(state.window));
  return {
    knowledge: undoReceipts(addReceipts(state.knowledge, earned, id, run.sizes("executor")), id),
    files: { ...files, snapshot: files.verified },
    ...(run.outside.some(({ effect }) => effect === "reversible") && {
      effects: { ...state.effects, undo: { milestone: id, after: since } },
    }),
    window: emptied(state.window),
  };
}

/**
 * Every milestone passed, and the checks of the whole did not. The work stays, and the planner adds to it.
 * @param within The expanded milestone whose checks failed. Without it, the job's checks did.
 */
export function repair(
  state: State,
  run: Using<"budget" | "lease" | "record">,
  failure: Failure,
  within?: string,
): Promise<Update> {
  return planAgain(state, run, failure, { why: "repair", within });
}

/** A replan that undoes nothing. If no replans are left, the thread waits for a person's help first. */
export async function planAgain(
  state: State,
  run: Using<"budget" | "lease" | "record">,
  { cause, evidence = "", falseClaim }: Failure,
  { why, within }: { why: "repair" | "overrun"; within?: string },
): Promise<Update> {
  const exhausted = replanOrAsk(state.plan.replans, run.budget) === "stuck";
  const reason = { why, within, evidence: `${cause}\n${evidence}` };
  const replanning = why === "repair" ? "repair" : "replan";
  const next = exhausted ? "stuck" : replanning;
  await run.record({ type: "setback", subject: within ?? "final checks", cause, next, falseClaim });
  if (!exhausted) return replan(state, reason);
  const waiting = await waitForHelp(run, `Stuck on ${within ?? "the final checks"}: ${cause}`, evidence);
  return { ...replan(state, reason), plan: state.plan, ...waiting };
}

export function waitForHelp(run: Using<"lease" | "record">, reason: string, evidence: string): Promise<Update> {
  return waitFor(run, { reason, needs: [{ kind: "stuck", text: `${reason}\n${clip(evidence, 2000)}`.trimEnd() }] });
}

/** After a person's help, the planner or the executor, whichever is at work, gets a new set of attempts. */
export function resetAttempts(state: State): Update {
  if (state.planning) return { planning: { ...state.planning, turns: Math.min(state.planning.turns, 1), refusals: 0 } };
  return {
    ...(currentMilestone(state.plan)?.status === "active" && anotherAttempt(state)),
    setbacks: 0,
    repeats: NO_REPEATS,
  };
}

function anotherAttempt(state: State): Update {
  const { id, attempts } = activeMilestone(state);
  return { plan: updateMilestone(state.plan, id, { attempts: attempts + 1 }), turn: NEW_ATTEMPT };
}

function replan({ plan }: State, reason: PlanningReason): Update {
  return {
    plan: { ...plan, replans: plan.replans + 1 },
    planning: { ...reason, turns: 0, refusals: 0 },
    turn: NEW_ATTEMPT,
  };
}
