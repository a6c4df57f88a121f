import type { Budget } from "../job/schema.js";

/* Every failure escalates in the same way: try again with the evidence, then replan, then ask a person. */

export interface FailedAttempt {
  /** How many attempts have failed, with this one, since the milestone was planned or a person last helped. */
  failures: number;
  replans: number;
  /** An item of a `for_each` is skipped and never replanned, so that the other items go on. */
  isItem: boolean;
  /** The model has given up. */
  hopeless?: boolean;
}

export function afterFailedAttempt(
  { failures, replans, isItem, hopeless }: FailedAttempt,
  budget: Pick<Budget, "attempts" | "replans">,
): "retry" | "skip" | "replan" | "stuck" {
  if (!hopeless && failures < budget.attempts) return "retry";
  return isItem ? "skip" : replanOrAsk(replans, budget);
}

export const replanOrAsk = (replans: number, budget: Pick<Budget, "replans">): "replan" | "stuck" =>
  replans < budget.replans ? "replan" : "stuck";
