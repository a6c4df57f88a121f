import { clip, digest } from "../base/text.js";
import type { Failure } from "../check-results/outcome.js";
import { scoreOf } from "../check-results/score.js";
import { mergeTrees } from "../checkout/snapshots/merge.js";
import { cannotSeeLayers, evaluate } from "../checks/evaluate.js";
import { evaluatorOf } from "../checks/evaluator.js";
import { withProtectedAsTheyWere } from "../checks/protected.js";
import { failureOf } from "../checks/verify.js";
import { addReceipts, receiptsIn, undoReceipts } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote, emptied, fitForPrompt } from "../context/window.js";
import { endProcesses } from "../executors/processes.js";
import type { Milestone } from "../plan/milestone.js";
import { checkKey, currentMilestone } from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { Score } from "../plan/score.js";
import { compareScores, describeScore, passesAny } from "../plan/score.js";
import type { RunContext, Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import { NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";
import { activeMilestone, type Draft, filesOf } from "../state-access.js";
import type { Best } from "../state-types.js";
import { betterOf } from "./strategies/retry.js";

/* Keeps the best failed attempt, so that a worse attempt never replaces it. */

const MAX_FAILURE_CHARS = 6000;

const digestOfChecks = ({ checks }: Milestone) => digest(checks.map(checkKey));

/** The best attempt at the current milestone's checks, if there has been one. */
export function bestSoFar({ best, plan }: State): Best | undefined {
  const milestone = currentMilestone(plan);
  return milestone && best?.checks === digestOfChecks(milestone) ? best : undefined;
}

/** Returns the better of the best attempt so far and the present files, which ended in the given failure. */
export function withLatest(state: State, { score, cause, evidence = "" }: Failure): Best | null {
  const { snapshot, verified } = filesOf(state);
  if (!score || snapshot === verified) return state.best;
  const failure = clip(evidence || cause, MAX_FAILURE_CHARS);
  return betterOf(state.best, { score, checks: digestOfChecks(activeMilestone(state)), snapshot, verified, failure });
}

/** Ends the model's processes, and scores unclaimed work by running the milestone's checks in a scratch checkout. */
export async function scoreUnclaimed(draft: Draft, run: RunContext): Promise<Pick<Failure, "score" | "evidence">> {
  draft.apply(await endProcesses(draft.state, run));
  const { job, checking, best } = draft.state;
  const files = filesOf(draft.state);
  if (files.snapshot === files.verified) return {};
  if (files.snapshot === bestSoFar(draft.state)?.snapshot) return { score: best?.score, evidence: best?.failure };

  const own = activeMilestone(draft.state).checks;
  const checks = [...own, ...job.invariants];
  const at = await withProtectedAsTheyWere(run.checkout, files);
  const scratch = await run.checkout.scratch({ at, withoutLayers: cannotSeeLayers(checks), signal: run.signal });
  const { results, failures } = await evaluate(scratch, checks, evaluatorOf(run, checking, "scoring"));
  if (results.size === 0) return {};
  const evidence = failures.length > 0 ? (await failureOf(run, failures)).evidence : "Its automatic checks pass.";
  return { score: scoreOf([...results.values()], own, job.invariants), evidence };
}

/** Puts back the best attempt's files, with the edits that the owner has made since. */
export async function restoreBest(state: State, run: RunContext, best: Best): Promise<Update> {
  const { checkout } = run;
  const files = filesOf(state);
  await checkout.fetch([best.verified, best.snapshot, files.verified, files.snapshot]);
  const merged = await mergeTrees(checkout.trees, { base: best.verified, ours: best.snapshot, theirs: files.verified });
  const snapshot = await checkout.store(merged.tree);
  await checkout.restore(snapshot, { cause: "worse_attempt" });
  await noteChanges(run, files.snapshot, snapshot, { by: "rollback" });
  return { files: { ...files, snapshot }, best: { ...best, snapshot, verified: files.verified } };
}

/** Starts a new conversation on the present files. It shows their diff and how they failed, but no earlier turns. */
export async function freshTry(state: State, run: RunContext, failure: string, worse?: string): Promise<Update> {
  const { verified, snapshot } = filesOf(state);
  const cleared = await withoutTurns(state, run);
  const patch = await fitForPrompt(run, "executor", await run.checkout.trees.patch(verified, snapshot));
  return { ...cleared, window: await appendNote(run, cleared.window, notes.goOnFrom(patch, failure, worse)) };
}

/** Drops the milestone's turns, but keeps the receipts of their outside actions. */
export async function withoutTurns(state: State, run: Using<"sizes" | "transcript">) {
  const { id } = activeMilestone(state);
  const earned = receiptsIn(await run.transcript.read(state.window));
  const knowledge = undoReceipts(addReceipts(state.knowledge, earned, id, run.sizes("executor")), id);
  return { knowledge, window: emptied(state.window), turn: NEW_ATTEMPT, repeats: NO_REPEATS, delegation: null };
}

/**
 * Goes back to the best attempt, unless the present files are already the best attempt's.
 * @param latest How the present files failed, so that the model does not repeat that attempt.
 */
export async function backToBest(state: State, run: RunContext, latest?: Failure): Promise<Update | undefined> {
  const best = bestSoFar(state);
  if (!best || best.snapshot === filesOf(state).snapshot) return undefined;
  const restored = await restoreBest(state, run, best);
  // Leave the planner's conversation alone, as it is not about these files.
  if (state.planning) return restored;
  const worse = latest && clip(latest.evidence || latest.cause, MAX_FAILURE_CHARS);
  return { ...restored, ...(await freshTry({ ...state, ...restored }, run, best.failure, worse)) };
}

/** Describes to the executor the best attempt, which a replan has undone. Empty if that attempt gained nothing. */
export async function describeUndoneBest(state: State, run: RunContext, before: Score | undefined): Promise<string> {
  const best = bestSoFar(state);
  const files = filesOf(state);
  if (!best || !before || compareScores(best.score, before) <= 0 || files.snapshot !== files.verified) return "";
  await run.checkout.fetch([best.verified, best.snapshot, files.snapshot]);
  const patch = await fitForPrompt(run, "executor", await run.checkout.trees.patch(best.verified, best.snapshot));
  return notes.undoneBest(describeScore(best.score), patch, best.failure);
}

/** A sentence to follow the reason for a stop. It is empty if no attempt has passed anything. */
export function howFarItGot(state: State): string {
  const best = bestSoFar(state);
  return best && passesAny(best.score)
    ? ` It ends on its best attempt, which passes ${describeScore(best.score)}.`
    : "";
}
