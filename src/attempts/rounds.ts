import { Stop, UsageError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { halt, hasTimeLeft, timeLeft } from "../budget/limits.js";
import { landsIn } from "../checkout/location.js";
import type { EndOfRounds, Improvement, Round } from "../plan/improvement.js";
import { describeGain, describeRound, describeValue } from "../plan/improvement.js";
import type { RunContext, Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import { claimOf } from "../run/turn.js";
import type { State, Update } from "../state.js";
import type { Improving } from "../state-access.js";
import { activeMilestone, Draft, filesOf, improvingOf } from "../state-access.js";
import { withoutTurns } from "./best.js";
import { deliverDue } from "./delivery/branch.js";
import { otherBranch } from "./delivery/catch-up.js";
import { landOnRequest } from "./delivery/landing.js";
import { escalate, strongerModelsLeft } from "./escalate.js";
import { stopped } from "./stops.js";
import { hasSucceeded, nextRound, timeToWrapUp } from "./strategies/improve.js";

/* Carries out what strategies/improve.ts decides. The files of the last round that was kept are the verified ones. */

export function withImprovement(state: State, change: Partial<Improvement>): Pick<State, "improvements"> {
  const { id } = activeMilestone(state);
  return { improvements: { ...state.improvements, [id]: { ...(state.improvements[id] as Improvement), ...change } } };
}

/** Keeps or undoes the round's change, and begins the next round in a new conversation. */
export async function endRoundOfImproving(
  state: State,
  run: RunContext,
  ending: Omit<Round, "change">,
): Promise<Update> {
  const { milestone, metric, improvement } = improvingOf(state) as Improving;
  const round = {
    ...ending,
    why: oneLine(run.redact(ending.why), 400),
    change: oneLine(claimOf(state.turn) ?? "", 200),
  };
  const rounds = [...improvement.rounds, round];
  const account = describeRound(round, rounds.length);
  await run.record({ type: "round_ended", subject: milestone.id, account });

  const draft = new Draft(state);
  const name = `round ${rounds.length}`;
  draft.apply(
    await (round.kept
      ? keepChange(state, run, `${milestone.id}, ${name}: ${round.change}`)
      : undoChange(state, run, name)),
  );
  draft.apply(await withoutTurns(draft.state, run));
  const best = round.kept ? (round.value ?? improvement.best) : improvement.best;
  draft.apply(withImprovement(draft.state, { rounds, best }));

  const next = nextRound(metric, { ...improvement, rounds, best }, strongerModelsLeft(state));
  if (next === "again") return draft.update;
  if (next !== "escalate") return draft.apply(endRounds(draft.state, next));
  draft.apply(await escalate(draft.state, run));
  return draft.apply(withImprovement(draft.state, { escalatedAt: rounds.length }));
}

const endRounds = (state: State, why: EndOfRounds): Update => ({
  ...withImprovement(state, { ended: { why } }),
  turn: { phase: "verifying", steps: 0 },
});

async function keepChange(state: State, run: RunContext, subject: string): Promise<Update> {
  const files = filesOf(state);
  const delivery = state.delivery && { ...state.delivery, due: oneLine(subject, 100) };
  const kept = { files: { ...files, verified: files.snapshot }, delivery };
  return { ...kept, ...(await deliverDue({ ...state, ...kept }, run)) };
}

async function undoChange(state: State, run: RunContext, of: string): Promise<Update> {
  const files = filesOf(state);
  await run.checkout.restore(files.verified, { cause: "dropped_round", of });
  await noteChanges(run, files.snapshot, files.verified, { by: "rollback" });
  return { files: { ...files, snapshot: files.verified } };
}

/** Throws when the time that is left must go to the final checks. */
export function assertTimeForRound(state: State, { budget, ledger }: Using<"budget" | "ledger">): void {
  const improving = improvingOf(state);
  if (!improving || improving.improvement.ended || !hasSucceeded(improving.metric, improving.improvement)) return;
  const { ms, limit } = timeLeft(budget, ledger.spent, Date.now());
  if (ms < timeToWrapUp(improving.improvement, ms + ledger.spent.timeMs)) throw halt(limit, budget);
}

/** Ends the rounds when the budget is spent. The job halts only if it has not succeeded by then. */
export async function haltImproving(
  state: State,
  run: RunContext,
  { metric, improvement }: Improving,
  stop: Stop,
): Promise<Update> {
  const draft = new Draft(state);
  if (!improvement.ended) {
    draft.apply(await undoChange(state, run, "the unfinished round"));
    draft.apply(await withoutTurns(draft.state, run));
    if (hasSucceeded(metric, improvement) && hasTimeLeft(run)) return draft.apply(endRounds(draft.state, "budget"));
  }
  const reason = `${stop.message} ${await landBest(draft.state, run)}`;
  return draft.apply(await stopped(run, new Stop("halted", reason, stop.resumption)));
}

/** Lands the best round of a thread that stops before it has succeeded. Returns a description of its progress. */
export async function landBest(state: State, run: RunContext): Promise<string> {
  const { metric, improvement } = improvingOf(state) as Improving;
  if (!improvement.rounds.some(({ kept }) => kept))
    return `No change has improved the number, which is ${describeValue(improvement.start)}.`;
  const target = metric.target === undefined ? "" : `, and the target is ${describeValue(metric.target)}`;
  const gain = `The number went ${describeGain(improvement)}${target}.`;
  if (!landsIn(state.job)) return gain;
  const files = filesOf(state);
  try {
    if ((await otherBranch(run)) !== undefined) throw new UsageError("The folder is on another branch now.");
    await landOnRequest(run, { ...files, snapshot: files.verified }, false);
    return `${gain} The best so far has landed.`;
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return `${gain} The best so far has not landed. ${error.message}`;
  }
}
