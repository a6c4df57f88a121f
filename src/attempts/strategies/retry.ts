import type { Budget } from "../../job/schema.js";
import type { Child } from "../../plan/children.js";
import type { Items } from "../../plan/milestone.js";
import type { Score } from "../../plan/score.js";
import { compareScores, passesAll } from "../../plan/score.js";

/* Every failure escalates in the same order: a retry with the evidence, a stronger model, a replan, and a person. */

export interface History {
  /** The present model's failed attempts, including the latest, since the milestone was planned or a person helped. */
  failures: number;
  /** How many stronger models have not been tried yet. */
  strongerModels: number;
  replans: number;
  /** An item is skipped, so that the other items go on, and a racer drops out. Only a milestone is replanned. */
  of: "milestone" | "item" | "racer";
  /** The latest failure shows that another try with this model is pointless. */
  hopeless?: boolean;
}

export function afterFailure(
  { failures, strongerModels, replans, of, hopeless }: History,
  budget: Pick<Budget, "attempts" | "replans">,
): "retry" | "escalate" | "skip" | "lose" | "replan" | "stuck" {
  if (!hopeless && failures < budget.attempts) return "retry";
  if (strongerModels > 0) return "escalate";
  if (of === "milestone") return replanOrAsk(replans, budget);
  return of === "item" ? "skip" : "lose";
}

/** Returns the better attempt. The later attempt wins a tie, because its conversation can continue. */
export function betterOf<Attempt extends { score: Score; checks: string }>(
  best: Attempt | null,
  latest: Attempt,
): Attempt {
  return best?.checks === latest.checks && compareScores(best.score, latest.score) > 0 ? best : latest;
}

/**
 * Decides what follows an attempt that ended without a claim to be done.
 * @param before The score before any work. `best` is the score of the best earlier attempt.
 */
export function afterSilentEnd(
  why: "steps" | "loop" | "gave up",
  { score, before, best = before }: { score?: Score; before?: Score; best?: Score },
): "go on" | "verify" | "fail" {
  if (!score || why === "gave up") return "fail";
  if (why === "steps" && best && compareScores(score, best) > 0) return "go on";
  // Verify only if some check failed before the work. Checks that always passed would accept half-done work.
  return passesAll(score) && before && !passesAll(before) ? "verify" : "fail";
}

export const replanOrAsk = (replans: number, budget: Pick<Budget, "replans">): "replan" | "stuck" =>
  replans < budget.replans ? "replan" : "stuck";

/**
 * Decides what follows for items whose work passed but could not be merged. They get one more child, and after that a
 * serial retry at the end of the round. They go straight to the serial retry if another child is redoing work for the
 * same conflict, because only one of the two could be merged.
 */
export function afterConflict(
  { cause, needsOwnFolder }: { cause: string; needsOwnFolder?: boolean },
  child: Pick<Child, "redo">,
  siblings: Pick<Child, "redo">[],
): "redo" | "alone" {
  return needsOwnFolder || child.redo || siblings.some(({ redo }) => redo?.clash === cause) ? "alone" : "redo";
}

/**
 * Decides what follows when a `for_each` has no item left to begin. One failed item keeps the milestone from passing.
 * @param attempts The milestone's count of attempts, which rises when a person helps.
 */
export function afterRound(
  { done, total, attempt }: Pick<Items, "done" | "total" | "attempt">,
  attempts: number,
): "finish" | "again" | "stuck" {
  if (done === total) return "finish";
  return attempts > attempt ? "again" : "stuck";
}
