import type { Budget } from "../../job/schema.js";
import type { Child } from "../../plan/children.js";
import type { Items } from "../../plan/plan.js";
import type { Score } from "../../plan/score.js";
import { compareScores, passesAll } from "../../plan/score.js";

/* Every failure is met in the same way: try again with the evidence, then a stronger model, then a replan, then a person. */

export interface History {
  /** The present model's failed attempts since the milestone was planned or a person last helped, with the latest. */
  failures: number;
  /** How many stronger models have yet to have their turn. */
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

/** Of two that are equally good, the later one counts, as its conversation can go on. */
export function betterOf<Attempt extends { score: Score; checks: string }>(
  best: Attempt | null,
  latest: Attempt,
): Attempt {
  return best?.checks === latest.checks && compareScores(best.score, latest.score) > 0 ? best : latest;
}

/**
 * For an attempt that has ended without saying that it is done.
 * @param before The score before any work, and `best` that of the best earlier attempt.
 */
export function afterSilentEnd(
  why: "steps" | "loop" | "gave up",
  { score, before, best = before }: { score?: Score; before?: Score; best?: Score },
): "go on" | "verify" | "fail" {
  if (!score || why === "gave up") return "fail";
  if (why === "steps" && best && compareScores(score, best) > 0) return "go on";
  // Checks that passed before the work would accept it half done.
  return passesAll(score) && before && !passesAll(before) ? "verify" : "fail";
}

export const replanOrAsk = (replans: number, budget: Pick<Budget, "replans">): "replan" | "stuck" =>
  replans < budget.replans ? "replan" : "stuck";

/**
 * For items whose work passed and could not be merged. They get one more child, and after that a serial retry at the end
 * of the round. They get that at once while another redo is at work on the same conflict, as only one could be merged.
 */
export function afterConflict(
  { cause, needsOwnFolder }: { cause: string; needsOwnFolder?: boolean },
  child: Pick<Child, "redo">,
  siblings: Pick<Child, "redo">[],
): "redo" | "alone" {
  return needsOwnFolder || child.redo || siblings.some(({ redo }) => redo?.clash === cause) ? "alone" : "redo";
}

/**
 * For a `for_each` with no item left to begin. One that failed keeps the milestone from passing.
 * @param attempts The milestone's own, which a person's help raises.
 */
export function afterRound(
  { done, total, attempt }: Pick<Items, "done" | "total" | "attempt">,
  attempts: number,
): "finish" | "again" | "stuck" {
  if (done === total) return "finish";
  return attempts > attempt ? "again" : "stuck";
}
