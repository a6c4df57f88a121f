import { oneLine } from "../base/text.js";
import type { Failure } from "../check-results/outcome.js";
import type { Knowledge } from "../context/knowledge.js";
import { addDeadEnd } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import type { PlanningReason } from "../context/prompts/planner.js";
import { sections } from "../context/prompts/shared.js";
import { appendNote } from "../context/window.js";
import { raceAssigned } from "../plan/children.js";
import type { ItemMilestone, Milestone } from "../plan/milestone.js";
import { isBatch, isItem } from "../plan/milestone.js";
import { currentMilestone, updateMilestone } from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { RunContext, Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import { claimOf, NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { activeMilestone, Draft, filesOf, improvingOf } from "../state-access.js";
import { splitBatch } from "./batches.js";
import { backToBest, freshTry, howFarItGot, withLatest, withoutTurns } from "./best.js";
import { escalate, strongerModelsLeft } from "./escalate.js";
import { afterItem } from "./items.js";
import { leaveRace } from "./racer.js";
import { withImprovement } from "./rounds.js";
import { waitForHelp } from "./stops.js";
import type { History } from "./strategies/retry.js";
import { afterFailure, replanOrAsk } from "./strategies/retry.js";

/* Carries out what strategies/retry.ts decides about a failure. */

export async function failAttempt(start: State, run: RunContext, failure: Failure): Promise<Update> {
  const { cause, hopeless, falseClaim } = failure;
  const milestone = activeMilestone(start);
  const history = { failures: start.setbacks + 1, replans: start.plan.replans, hopeless };
  const next = afterFailure(
    { ...history, strongerModels: strongerModelsLeft(start), of: kindOfWork(start) },
    budgetForRetries(run),
  );
  await run.record({
    type: "setback",
    subject: milestone.id,
    cause,
    next,
    attempt: milestone.attempts + 1,
    falseClaim,
  });

  const draft = new Draft(start);
  const best = withLatest(start, failure);
  if (best !== start.best) draft.apply({ best });
  const { state } = draft;
  switch (next) {
    case "retry": {
      // Work without a score, such as a tampered test, is not rolled back. The model must fix it.
      const isWorse = failure.score && (await backToBest(state, run, failure));
      draft.apply(isWorse || (await sendBack(state, run, failure)));
      return draft.apply({ ...anotherAttempt(state), setbacks: history.failures });
    }
    case "escalate":
      draft.apply(await escalate(state, run));
      draft.apply(
        (await backToBest(state, run, failure)) ?? (await freshTry(state, run, `${cause}\n${failure.evidence ?? ""}`)),
      );
      return draft.apply({ ...anotherAttempt(draft.state), setbacks: 0 });
    case "skip":
      return draft.apply(await skipItem(state, run, activeItem(state), cause));
    case "lose":
      return draft.apply(leaveRace(state, cause));
    case "stuck":
      return draft.apply(await getStuck(state, run, failure));
    case "replan": {
      const evidence = `${milestone.id} (${milestone.title}): ${cause}\n${failure.evidence ?? ""}`.trimEnd();
      draft.apply(replan(state, { why: "replan", evidence, within: milestone.parent }));
      return draft.apply(await undoMilestone({ ...state, knowledge: withDeadEnd(state, failure) }, run, milestone));
    }
  }
}

/** Without a planner, a replan would only repeat the attempts. */
const budgetForRetries = ({ budget, hasOwnModel }: Using<"budget" | "hasOwnModel">) =>
  hasOwnModel ? budget : { ...budget, replans: 0 };

function kindOfWork(state: State): History["of"] {
  if (raceAssigned(state.assignment)) return "racer";
  return isItem(activeMilestone(state)) ? "item" : "milestone";
}

/** Adds the failure's evidence to the conversation. After a loop it starts a new one, as models copy earlier turns. */
async function sendBack(state: State, run: RunContext, failure: Failure): Promise<Update> {
  const { cause, evidence = "", falseClaim, looped } = failure;
  if (looped) return freshTry(state, run, sections(cause, evidence));
  // A small model may answer its brief by finishing at once.
  const finishedAtOnce = falseClaim && state.turn.steps <= 1 && state.files?.snapshot === state.files?.verified;
  const advice = finishedAtOnce
    ? notes.nothingChanged
    : falseClaim && isBatch(activeMilestone(state)) && notes.onlyFailedItems;
  return { window: await appendNote(run, state.window, sections(notes.attemptFailed(cause, evidence), advice)) };
}

function activeItem(state: State): ItemMilestone {
  const milestone = activeMilestone(state);
  if (!isItem(milestone)) throw new Error(`${milestone.id} cannot be skipped, as it is not an item.`);
  return milestone;
}

async function skipItem(state: State, run: RunContext, milestone: ItemMilestone, cause: string): Promise<Update> {
  const split = milestone.members && (await splitBatch(state, run, milestone));
  if (split?.isSplit) return { ...split.update, best: null };
  const undone = await undoMilestone({ ...state, ...split?.update }, run, milestone);
  return { ...undone, ...(await afterItem({ ...state, ...undone }, run, milestone, cause)), best: null };
}

async function getStuck(state: State, run: RunContext, failure: Failure): Promise<Update> {
  const draft = new Draft(state);
  draft.apply({ knowledge: withDeadEnd(state, failure), turn: NEW_ATTEMPT });
  const wentBack = await backToBest(draft.state, run, failure);
  draft.apply(wentBack ?? (await sendBack(state, run, failure)));
  const reason = `Stuck on milestone ${activeMilestone(state).id}: ${failure.cause}${howFarItGot(draft.state)}`;
  return draft.apply(await waitForHelp(run, reason, (wentBack ? state.best?.failure : failure.evidence) ?? ""));
}

function withDeadEnd(state: State, { cause, evidence = "" }: Failure): Knowledge {
  const { id, title } = activeMilestone(state);
  const claim = claimOf(state.turn);
  const tried = claim ? ` Tried: ${oneLine(claim, 150)}` : "";
  return addDeadEnd(state.knowledge, oneLine(`${id} (${oneLine(title, 60)}): ${cause}${tried} ${evidence}`, 500));
}

/** Takes back what a milestone did: its files, its turns and, through the compensator, its reversible actions. */
async function undoMilestone(state: State, run: RunContext, { id, since = 0 }: Milestone): Promise<Update> {
  const files = filesOf(state);
  await run.checkout.restore(files.verified, { cause: "failed_milestone", of: id });
  await noteChanges(run, files.snapshot, files.verified, { by: "rollback" });
  return {
    ...(await withoutTurns(state, run)),
    files: { ...files, snapshot: files.verified },
    ...(run.outside.some(({ effect }) => effect === "reversible") && {
      effects: { ...state.effects, undo: { milestone: id, after: since } },
    }),
  };
}

/**
 * Handles failed checks of a job or group whose milestones all passed. The work stays, and the planner adds to it.
 * @param within The expanded milestone whose checks failed. It is undefined if the job's checks failed.
 */
export function repair(
  state: State,
  run: Using<"budget" | "hasOwnModel" | "lease" | "record">,
  failure: Failure,
  within?: string,
): Promise<Update> {
  return planAgain(state, run, failure, { why: "repair", within });
}

/** A replan that undoes nothing. If no replans are left, the thread waits for a person's help first. */
export async function planAgain(
  state: State,
  run: Using<"budget" | "hasOwnModel" | "lease" | "record">,
  { cause, evidence = "", falseClaim }: Failure,
  { why, within }: { why: "repair" | "overrun"; within?: string },
): Promise<Update> {
  const exhausted = replanOrAsk(state.plan.replans, budgetForRetries(run)) === "stuck";
  const reason = { why, within, evidence: `${cause}\n${evidence}` };
  const replanning = why === "repair" ? "repair" : "replan";
  const next = exhausted ? "stuck" : replanning;
  await run.record({ type: "setback", subject: within ?? "final checks", cause, next, falseClaim });
  if (!exhausted) return replan(state, reason);
  const waiting = await waitForHelp(run, `Stuck on ${within ?? "the final checks"}: ${cause}`, evidence);
  return { ...replan(state, reason), plan: state.plan, ...waiting };
}

/** After a person's help, the planner or the executor, whichever is at work, gets a new set of attempts. */
export function resetAttempts(state: State): Update {
  if (state.planning) return { planning: { ...state.planning, turns: Math.min(state.planning.turns, 1), refusals: 0 } };
  const improving = improvingOf(state);
  return {
    ...(improving && withImprovement(state, { ended: undefined, helpedAt: improving.improvement.rounds.length })),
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
