import { oneLine } from "../../base/text.js";
import { formatCost } from "../../budget/limits.js";
import { sections } from "../../context/prompts/shared.js";
import type { Status } from "../../state-types.js";
import { handleOf } from "../../status/next.js";
import type { Outcome } from "../../threads/tasks/task.js";
import { table } from "./status.js";

/** The overall status of a list of tasks is the first of these statuses that any task has. */
const BY_URGENCY = ["blocked", "failed", "paused", "halted", "needs_human", "running", "sleeping"] as const;

export function statusOfAll(outcomes: Outcome[]): Status {
  const urgent = BY_URGENCY.find((wanted) => outcomes.some(({ status }) => status === wanted));
  return urgent ?? (outcomes.length === 1 && outcomes[0]?.status === "cancelled" ? "cancelled" : "complete");
}

export function outcomesText(outcomes: Outcome[]): string {
  if (outcomes.length === 0) return "No open issue matches.";
  const resultOf = ({ status, reason, thread }: Outcome) =>
    reason ?? (status === "complete" ? (thread?.pull_request ?? thread?.branch) : undefined) ?? thread?.reason ?? "";
  const rows = outcomes.map((outcome) => {
    const { task, status, thread } = outcome;
    const cost = thread?.spent.cost ? formatCost(thread.spent.cost, thread.spent.currency) : "";
    return [oneLine(task, 60), thread ? handleOf(thread) : "", status, cost, oneLine(resultOf(outcome), 400)];
  });
  const isUnfinished = statusOfAll(outcomes) !== "complete";
  return sections(
    table([["TASK", "THREAD", "STATUS", "COST", "RESULT"], ...rows]),
    isUnfinished && "Next: longhaul status THREAD says what one needs. The same command then goes on with them all.",
    outcomes.some(({ status }) => status === "halted") && "Those that are halted need a higher --budget.",
  );
}
