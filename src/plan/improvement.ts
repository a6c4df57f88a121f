import { code, digest } from "../base/text.js";
import type { Metric } from "../job/metric.js";
import type { Job } from "../job/schema.js";
import type { Milestone } from "./milestone.js";

/** How far the work on a `minimize` or `maximize` milestone has got. */
export interface Improvement {
  /** A digest of how the number is measured. Once that is amended, the earlier values no longer count. */
  key: string;
  start: number;
  /** The value of the files that were last kept. */
  best: number;
  /** The text around the number in the benchmark's first output. */
  form: Form;
  /** No two runs on the same files have differed so far. */
  isSteady: boolean;
  rounds: Round[];
  /** How many rounds came before a person last helped. Those rounds count towards no limit. */
  helpedAt: number;
  /** How many rounds came before the last escalation to a stronger model. */
  escalatedAt: number;
  /** The longest that it has taken to check and measure a round. */
  judgingMs: number;
  /** Set once no round is to follow. `measured` is the snapshot that `best` was last measured on. */
  ended?: { why: EndOfRounds; measured?: string };
}

export type EndOfRounds = "target" | "rounds" | "patience" | "budget";

/** What surrounds a printed number. If that changes, the number may no longer be the benchmark's. */
export interface Form {
  label: string;
  isOnlyOne: boolean;
}

export interface Round {
  kept: boolean;
  /** Missing if the round was dropped before it gave a number. */
  value?: number;
  /** How often the benchmark was run, on the old files and the new together. */
  runs: number;
  /** Why it was kept or dropped. */
  why: string;
  /** What the model said that it changed. */
  change: string;
}

/** The number that one of the owner's milestones is to improve, if it has one. */
export function metricOf(job: Job, milestone: Pick<Milestone, "id" | "author"> | undefined): Metric | undefined {
  const written = milestone?.author === "owner" ? job.milestones?.find(({ id }) => id === milestone.id) : undefined;
  if (written?.minimize) return { ...written.minimize, direction: "minimize" };
  return written?.maximize && { ...written.maximize, direction: "maximize" };
}

export const keyOfMetric = ({ direction, run, matches, measure }: Metric): string =>
  digest([direction, run, matches, measure]);

/** Positive if the second value is the better one. */
export const gainOf = ({ direction }: Pick<Metric, "direction">, from: number, to: number): number =>
  direction === "minimize" ? from - to : to - from;

export const meetsTarget = (metric: Metric, value: number): boolean =>
  metric.target === undefined || gainOf(metric, metric.target, value) >= 0;

export function describeValue(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) < 1e5 ? { maximumSignificantDigits: 6 } : { maximumFractionDigits: 0 },
  );
}

/** Such as "from 200 to 150 (-25%)". */
export function describeGain({ start, best }: Pick<Improvement, "start" | "best">): string {
  const format = { style: "percent", signDisplay: "always", maximumSignificantDigits: 3 } as const;
  const share = start === 0 ? "" : ` (${((best - start) / Math.abs(start)).toLocaleString("en-US", format)})`;
  return `from ${describeValue(start)} to ${describeValue(best)}${share}`;
}

export function describeRound({ kept, value, why, change }: Omit<Round, "runs">, number: number): string {
  const at = value === undefined ? "" : ` at ${describeValue(value)}`;
  return `Round ${number} was ${kept ? "kept" : "dropped"}${at}, as ${why}${change && ` The model said: ${code(change)}`}`;
}
