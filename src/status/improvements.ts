import { code, plural } from "../base/text.js";
import type { Direction } from "../job/metric.js";
import type { Improvement } from "../plan/improvement.js";
import { describeGain, describeRound, describeValue, metricOf } from "../plan/improvement.js";
import type { State } from "../state.js";
import type { Section } from "./markdown.js";

/** A number that a milestone improves, round by round. */
export interface ImprovementStatus extends Pick<Improvement, "start" | "best" | "rounds"> {
  milestone: string;
  direction: Direction;
  command: string;
  target?: number;
}

export function describeImprovements({ job, plan, improvements }: State): ImprovementStatus[] {
  return plan.milestones.flatMap((milestone) => {
    const [metric, improvement] = [metricOf(job, milestone), improvements[milestone.id]];
    if (!metric || !improvement) return [];
    const { start, best, rounds } = improvement;
    return {
      milestone: milestone.id,
      direction: metric.direction,
      command: metric.run,
      target: metric.target,
      start,
      best,
      rounds,
    };
  });
}

export function summarizeImprovement(status: ImprovementStatus): string {
  const { rounds, target } = status;
  const kept = `${rounds.filter((round) => round.kept).length} of ${plural(rounds.length, "round")} kept`;
  return `${status.direction} ${code(status.command)}: ${describeGain(status)}, ${kept}${target === undefined ? "" : `, target ${describeValue(target)}`}`;
}

const BAR_CELLS = 30;

/** A bar for the start and for each of the latest rounds. The bars begin at zero, or at the lowest value below it. */
export function plotRounds({ start, rounds }: ImprovementStatus, most: number): string[] {
  const rows = [
    { name: "start", value: start, mark: "" },
    ...rounds
      .map(({ value, kept }, index) => ({ name: `${index + 1}`, value, mark: kept ? "kept" : "dropped" }))
      .slice(-most),
  ];
  const values = rows.flatMap(({ value }) => value ?? []);
  const [low, high] = [Math.min(0, ...values), Math.max(...values)];
  const cells = (value: number) => 1 + Math.round(((BAR_CELLS - 1) * (value - low)) / (high - low || 1));
  return rows.map(({ name, value, mark }) => {
    const bar = value === undefined ? "" : (mark === "dropped" ? "░" : "█").repeat(cells(value));
    return `${name.padStart(5)} ${bar.padEnd(BAR_CELLS)} ${value === undefined ? "no value" : describeValue(value)} ${mark}`.trimEnd();
  });
}

export const improvementSection = (status: ImprovementStatus): Section => ({
  title: `The number, in the milestone ${status.milestone}`,
  text: summarizeImprovement(status),
  checklist: status.rounds.map((round, index) => ({ done: round.kept, text: describeRound(round, index + 1) })),
  verbatim: plotRounds(status, status.rounds.length).join("\n"),
});
