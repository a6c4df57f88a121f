import jStat from "jstat";
import type { Metric } from "../../job/metric.js";
import { gainOf } from "../../plan/improvement.js";

/*
 * Tells a gain from noise. The old and the new files are measured in pairs, and each pair gives one gain. A one-sided
 * t-test on the gains decides, and it is applied at a few fixed sample sizes as the pairs come in.
 */

/** The chance that a job keeps any change that has no effect. It is divided among the rounds and their `LOOKS`. */
const FALSE_KEEPS = 0.04;
/** After this many pairs, a change is kept if it has passed the test, and dropped if its t is below `promise`. */
const LOOKS = [
  { pairs: 6, promise: 0.8 },
  { pairs: 10, promise: 1.5 },
  { pairs: 14, promise: 2.2 },
  { pairs: 20, promise: Number.POSITIVE_INFINITY },
];
/** A number that has never varied needs no test. This many pairs confirm that it is still constant. */
const STEADY_PAIRS = 3;

export interface Pair {
  before: number;
  after: number;
}

export const staysSteady = (pairs: Pair[]): boolean =>
  pairs.every(({ before, after }) => before === pairs[0]?.before && after === pairs[0].after);

/** Which files to measure first in a pair. The order alternates, so that drift favours neither side. */
export const orderOfPair = (index: number): (keyof Pair)[] =>
  index % 2 === 0 ? ["before", "after"] : ["after", "before"];

/** @param wasSteady Whether all earlier runs on the same files gave the same value. */
export function weigh(
  pairs: Pair[],
  metric: Pick<Metric, "direction" | "rounds">,
  wasSteady: boolean,
): "gain" | "none" | "more" {
  if (pairs.length === 0) return "more";
  const gains = pairs.map(({ before, after }) => gainOf(metric, before, after));
  const mean = jStat.mean(gains);
  if (wasSteady && staysSteady(pairs)) {
    if (mean <= 0) return "none";
    return pairs.length < STEADY_PAIRS ? "more" : "gain";
  }
  if (pairs.length >= STEADY_PAIRS && mean <= 0) return "none";

  const look = LOOKS.find((each) => each.pairs === pairs.length);
  if (!look) return "more";
  const t = mean / (jStat.stdev(gains, true) / Math.sqrt(gains.length));
  if (t > jStat.studentt.inv(1 - FALSE_KEEPS / metric.rounds / LOOKS.length, gains.length - 1)) return "gain";
  return t < look.promise ? "none" : "more";
}

export const medianOf = (values: number[]): number => jStat.median(values);
