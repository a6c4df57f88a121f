import type { Budget } from "../../job/schema.js";
import type { Child } from "../../plan/children.js";
import type { Items } from "../../plan/plan.js";

/* Every failure escalates in the same way: try again with the evidence, then replan, then ask a person. */

export interface History {
  /** The failed attempts since the milestone was planned or a person last helped, with the latest. */
  failures: number;
  replans: number;
  /** An item of a `for_each` is skipped and never replanned, so that the other items go on. */
  isItem: boolean;
  /** The latest failure shows that another try is pointless. */
  hopeless?: boolean;
}

export function afterFailure(
  { failures, replans, isItem, hopeless }: History,
  budget: Pick<Budget, "attempts" | "replans">,
): "retry" | "skip" | "replan" | "stuck" {
  if (!hopeless && failures < budget.attempts) return "retry";
  return isItem ? "skip" : replanOrAsk(replans, budget);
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
