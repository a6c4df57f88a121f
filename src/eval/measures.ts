import type { Status } from "../state-types.js";
import type { Suite } from "./suite.js";

export interface EvalTrial {
  variant: string;
  job: string;
  trial: number;
  thread: string;
  status: Status;
  /** The job is complete, and the suite's own checks agree. */
  correct: boolean;
  false_claims_caught: number;
  steps: number;
  tokens: number;
  cost: number | null;
  time_ms: number;
  faults: string[];
  /** Null if the suite has no way to count actions. */
  actions: { made: number; duplicates: number } | null;
}

/** `rate` is null if there was nothing to measure, and is then never treated as 0 or 1. */
export interface Rate {
  count: number;
  of: number;
  rate: number | null;
}

export type Spread = { p50: number; p95: number; max: number } | null;

const rate = (count: number, of: number): Rate => ({ count, of, rate: of === 0 ? null : count / of });
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

/** Wilson's 95% interval, which stays accurate for few trials and for rates near 0 and 1. */
export function interval({ count, of }: Rate): [number, number] {
  const z2 = 1.96 ** 2;
  const middle = (count + z2 / 2) / (of + z2);
  const half = Math.sqrt(z2 * ((count * (of - count)) / Math.max(1, of) + z2 / 4)) / (of + z2);
  return [Math.max(0, middle - half), Math.min(1, middle + half)];
}

/** Computes percentiles by nearest rank, so each figure is the value of a real trial. */
export function spread(values: (number | null)[]): Spread {
  if (values.length === 0 || values.includes(null)) return null;
  const sorted = (values as number[]).toSorted((a, b) => a - b);
  const at = (percent: number) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] as number;
  return { p50: at(50), p95: at(95), max: at(100) };
}

export function measure(trials: EvalTrial[]) {
  const correct = (some: EvalTrial[]) => rate(some.filter((trial) => trial.correct).length, some.length);
  const complete = trials.filter(({ status }) => status === "complete");
  const counted = trials.flatMap(({ actions }) => actions ?? []);
  return {
    completion: { ...correct(trials), interval: interval(correct(trials)) },
    false_done: rate(complete.filter((trial) => !trial.correct).length, trials.length),
    false_claims_caught: sum(trials.map((trial) => trial.false_claims_caught)),
    faults: sum(trials.map(({ faults }) => faults.length)),
    recovery: correct(trials.filter(({ faults }) => faults.length > 0)),
    duplicates: rate(sum(counted.map(({ duplicates }) => duplicates)), sum(counted.map(({ made }) => made))),
    tokens: spread(trials.map(({ tokens }) => tokens)),
    cost: spread(trials.map(({ cost }) => cost)),
    time_ms: spread(trials.map(({ time_ms }) => time_ms)),
  };
}

/**
 * Returns the difference in completion rate between two columns, over the trials that both have run. The 95% interval
 * is Agresti and Min's for paired proportions, which adds half a trial to each of the four kinds of pair.
 */
export function gainOver(peer: EvalTrial[], own: EvalTrial[]) {
  const peers = new Map(peer.map(({ job, trial, correct }) => [`${trial} ${job}`, Number(correct)]));
  const gains = own.flatMap(({ job, trial, correct }) => {
    const other = peers.get(`${trial} ${job}`);
    return other === undefined ? [] : Number(correct) - other;
  });
  const [net, differing, size] = [sum(gains), sum(gains.map(Math.abs)), gains.length + 2];
  const half = (1.96 * Math.sqrt(differing + 1 - net ** 2 / size)) / size;
  const interval: [number, number] = [Math.max(-1, net / size - half), Math.min(1, net / size + half)];
  return { pairs: gains.length, difference: net / Math.max(1, gains.length), interval };
}

export type Measures = ReturnType<typeof measure>;

/** The thresholds that are not met. One that could not be measured counts as not met. */
export function shortfalls(measures: Measures, required: Suite["require"]): string[] {
  return (["completion", "recovery", "duplicates", "false_done"] as const).flatMap((key) => {
    const [bound, found] = [required[key], measures[key].rate];
    if (bound === undefined) return [];
    if (found === null) return `${key} could not be measured`;
    const atLeast = key === "completion" || key === "recovery";
    const isMet = atLeast ? found >= bound : found <= bound;
    if (isMet) return [];
    return `${key} is ${percent(found)}, and must be ${atLeast ? "at least" : "at most"} ${percent(bound)}`;
  });
}

export const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;
