import { digest } from "../base/text.js";

/** Loop detection. A step is stale when each of its calls has already given the same result on the same files twice. */
export interface Repeats {
  /** Fingerprints of the latest calls. */
  seen: string[];
  /** Stale steps in a row. */
  stale: number;
}

export const NO_REPEATS: Repeats = { seen: [], stale: 0 };

const REMEMBERED = 16;

/** What differs between two runs of one failing command, although nothing has changed. */
const TIMINGS = new RegExp(
  [
    /\b\d+([.,]\d+)? ?(ns|[µum]?s|secs?|seconds?|m|mins?|minutes?)(?![a-z])/,
    /\b(duration|time|elapsed|took|seed|pid|port)\w*["':= ]+\d+([.,]\d+)?/,
    /\d\d?[:_]\d\d[:_]\d\d([.,_]\d+)?/,
    /\b0x[\da-f]{6,}\b/,
    /\/tmp\/[\w./-]+/,
    /\(node:\d+\)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gi",
);

/** Also removes brackets and blanks, because some runners show a duration only for a slow test. */
export const withoutTimings = (output: string): string => output.replace(TIMINGS, "").replace(/[\s()=]+/g, "");

/** Records one call. A result seen for the second time is still fresh, as rereading after a compaction is no loop. */
export function observe(repeats: Repeats, call: unknown): { repeats: Repeats; fresh: boolean } {
  const print = digest(call).slice(0, 6);
  const fresh = repeats.seen.filter((seen) => seen === print).length < 2;
  return { repeats: { ...repeats, seen: [...repeats.seen, print].slice(-REMEMBERED) }, fresh };
}

/** Closes a step. Two warnings precede a failed attempt. */
export function endStep(repeats: Repeats, fresh: boolean): { repeats: Repeats; verdict: "fine" | "warn" | "fail" } {
  if (fresh) return { repeats: { ...repeats, stale: 0 }, verdict: "fine" };
  const stale = repeats.stale + 1;
  return { repeats: { ...repeats, stale }, verdict: stale >= 3 ? "fail" : "warn" };
}
