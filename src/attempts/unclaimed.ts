import { Stop } from "../base/errors.js";
import { hasTimeLeft } from "../budget/limits.js";
import type { Failure } from "../check-results/outcome.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote } from "../context/window.js";
import { isWithChildren, itemsAssigned } from "../plan/children.js";
import { isGroup } from "../plan/milestone.js";
import { currentMilestone } from "../plan/plan.js";
import type { Score } from "../plan/score.js";
import { describeScore } from "../plan/score.js";
import type { RunContext } from "../run/context.js";
import { NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { activeMilestone, Draft, improvingOf } from "../state-access.js";
import { backToBest, bestSoFar, howFarItGot, scoreUnclaimed, withLatest } from "./best.js";
import { failAttempt } from "./failure.js";
import { takeRacersBest } from "./race.js";
import { endRoundOfImproving, haltImproving } from "./rounds.js";
import { stopped } from "./stops.js";
import { afterSilentEnd } from "./strategies/retry.js";

/*
 * Scores an attempt that ended without a claim to be done, because it ran out of steps, looped or gave up, and decides
 * what follows.
 */

export async function endUnclaimed(
  state: State,
  run: RunContext,
  why: Parameters<typeof afterSilentEnd>[0],
  failure: Failure,
): Promise<Update> {
  const { steps, preview } = state.turn;
  const toVerifier: Update = { turn: { phase: "verifying", steps, preview, claim: "" } };
  const improving = improvingOf(state);
  if (improving && !improving.improvement.ended)
    return why === "gave up"
      ? endRoundOfImproving(state, run, { kept: false, runs: 0, why: failure.cause })
      : toVerifier;

  const draft = new Draft(state);
  const scored = { ...failure, ...(await scoreUnclaimed(draft, run)) };
  const { score } = scored;
  const next = afterSilentEnd(why, { score, before: activeMilestone(state).before, best: bestSoFar(state)?.score });
  if (next === "fail") return draft.apply(await failAttempt(draft.state, run, scored));
  if (next === "verify") return draft.apply(toVerifier);
  const window = await appendNote(run, draft.state.window, notes.stillGaining(describeScore(score as Score)));
  return draft.apply({ best: withLatest(draft.state, scored), turn: NEW_ATTEMPT, window });
}

/** Stops a thread whose budget is spent, and leaves it with the files of its best attempt. */
export async function haltOnBest(state: State, run: RunContext, stop: Stop): Promise<Update> {
  const draft = new Draft(state);
  const milestone = currentMilestone(state.plan);
  const canChoose =
    run.folder.isOpen && state.files && milestone && !isGroup(milestone) && !itemsAssigned(state.assignment);
  try {
    const improving = canChoose && improvingOf(state);
    if (improving) return await haltImproving(state, run, improving, stop);
    // Work that is being verified has passed more than any earlier attempt.
    if (canChoose && state.turn.phase !== "verifying") await chooseBest(draft, run);
  } catch (error) {
    // The time budget may run out while the best attempt is being chosen. The thread halts either way.
    if (!(error instanceof Stop)) throw error;
  }
  const reason = stop.message + (state.turn.phase === "verifying" ? "" : howFarItGot(draft.state));
  return draft.apply(await stopped(run, new Stop("halted", reason, stop.resumption)));
}

async function chooseBest(draft: Draft, run: RunContext): Promise<void> {
  const milestone = activeMilestone(draft.state);
  if (isWithChildren(milestone)) {
    await run.children.stop();
    for (const racer of draft.state.children.open) draft.apply(await takeRacersBest(draft.state, run, racer));
  } else if (milestone.status === "active" && hasTimeLeft(run)) {
    const scored = await scoreUnclaimed(draft, run);
    draft.apply({ best: withLatest(draft.state, { cause: "", ...scored }) });
  }
  draft.apply(await backToBest(draft.state, run));
}
