import type { Metric } from "../../job/metric.js";
import type { EndOfRounds, Improvement } from "../../plan/improvement.js";
import { meetsTarget } from "../../plan/improvement.js";

/** Decides what follows a round. @param strongerModels How many stronger models have not been tried yet. */
export function nextRound(
  metric: Metric,
  { rounds, best, helpedAt, escalatedAt }: Pick<Improvement, "rounds" | "best" | "helpedAt" | "escalatedAt">,
  strongerModels: number,
): "again" | "escalate" | EndOfRounds {
  const lastGain = rounds.findLastIndex(({ kept }) => kept) + 1;
  if (lastGain > 0 && metric.target !== undefined && meetsTarget(metric, best)) return "target";
  if (rounds.length - helpedAt >= metric.rounds) return "rounds";
  if (rounds.length - Math.max(lastGain, helpedAt, escalatedAt) < metric.patience) return "again";
  return strongerModels > 0 ? "escalate" : "patience";
}

export const hasSucceeded = (metric: Metric, { rounds, best }: Pick<Improvement, "rounds" | "best">): boolean =>
  rounds.some(({ kept }) => kept) && meetsTarget(metric, best);

/** The time to reserve for the last round and the final checks, so that a time budget does not end the job first. */
export const timeToWrapUp = ({ judgingMs }: Pick<Improvement, "judgingMs">, budgetMs: number): number =>
  Math.min(budgetMs / 3, 3 * judgingMs + 120_000);
