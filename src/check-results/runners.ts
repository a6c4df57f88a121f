import { plural } from "../base/text.js";
/* Reads how many tests ran from what a runner prints by default, so it works behind `npm test` or `make test` too. */

export interface Counts {
  passed: number;
  failed: number;
  skipped: number;
  /** Undefined if the totals came from a runner that is not in `RUNNERS`. */
  runner?: string;
  /** Some tests started, but their results were never printed. */
  isCutShort?: boolean;
}

interface Runner {
  /** Matches each of the runner's summaries. A build that fails before any test has run counts as a summary. */
  summary: RegExp;
  count(summary: string): Omit<Counts, "runner">;
  /** The runner may print no summary when all tests pass. */
  mayBeSilent?: boolean;
  /** Matches the line that the runner prints before each group of tests that has a summary. */
  start?: RegExp;
}

const sum = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].reduce((total, [, count]) => total + Number(count), 0);

/** Reads counts in which the number comes first, as in "1 failed, 3 passed". */
const numberFirst = (text: string) => ({
  passed: sum(text, /(\d+) (?:passed|passing|xpassed)\b/g),
  failed: sum(text, /(\d+) (?:failed|failing)\b/g),
  skipped: sum(text, /(\d+) (?:skipped|xfailed|pending|todo|ignored)\b/g),
});

const outOf = (total: number, failed: number, skipped: number) => ({
  passed: Math.max(0, total - failed - skipped),
  failed,
  skipped,
});

const RUNNERS: Record<string, Runner> = {
  jest: { summary: /^Tests: .*\d+ total$/gm, count: numberFirst },
  vitest: { summary: /^ +Tests {2}(?:.*\(\d+\)|no tests)$/gm, count: numberFirst },
  "node --test": {
    summary: /^[#ℹ] (?:pass|fail|cancelled|skipped|todo) +\d+$/gm,
    count: (line) => ({
      passed: sum(line, /pass +(\d+)/g),
      failed: sum(line, /(?:fail|cancelled) +(\d+)/g),
      skipped: sum(line, /(?:skipped|todo) +(\d+)/g),
    }),
  },
  pytest: { summary: /^=* ?(?:no tests ran|\d+ [a-z]+(?:, \d+ [a-z ]+?)*) in [\d.]+s\b/gm, count: numberFirst },
  unittest: {
    summary: /^Ran \d+ tests? in [\d.]+s\s+(?:OK|FAILED|NO TESTS RAN).*$/gm,
    count: (text) =>
      outOf(
        sum(text, /Ran (\d+)/g),
        sum(text, /(?<!expected )(?:failures|errors)=(\d+)/g),
        sum(text, /(?:skipped|expected failures)=(\d+)/g),
      ),
  },
  "cargo test": {
    summary: /^test result: .*$|^error: could not compile/gm,
    count: numberFirst,
    start: /^running \d+ tests?$/gm,
  },
  "go test": {
    summary: /^--- (?:PASS|FAIL|SKIP): |^FAIL\s.*\[build failed\]$/gm,
    count: (line) => ({
      passed: Number(line.includes("- PASS")),
      failed: Number(line.includes("- FAIL")),
      skipped: Number(line.includes("- SKIP")),
    }),
    mayBeSilent: true,
  },
  Maven: {
    summary: /Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$|COMPILATION ERROR/gm,
    count: (line) =>
      outOf(sum(line, /run: (\d+)/g), sum(line, /(?:Failures|Errors): (\d+)/g), sum(line, /Skipped: (\d+)/g)),
    mayBeSilent: true,
  },
  Gradle: {
    summary: /^\d+ tests? completed.*$/gm,
    count: (line) => outOf(sum(line, /^(\d+)/g), numberFirst(line).failed, numberFirst(line).skipped),
    mayBeSilent: true,
  },
};

/** The totals of all the summaries in a command's output. Undefined if it has none. */
export function countsIn(printed: string): Counts | undefined {
  const output = printed.replaceAll("\r\n", "\n");
  for (const [runner, { summary, count, start }] of Object.entries(RUNNERS)) {
    const each = (output.match(summary) ?? []).map(count);
    const isCutShort = (output.match(start ?? /(?!)/g)?.length ?? 0) > each.length;
    if (each.length === 0 && !isCutShort) continue;
    const total = (key: "passed" | "failed" | "skipped") => each.reduce((all, counts) => all + counts[key], 0);
    return {
      passed: total("passed"),
      failed: total("failed"),
      skipped: total("skipped"),
      runner,
      ...(isCutShort && { isCutShort }),
    };
  }
  // An unknown runner may print running totals, so only the last figure of each kind counts.
  const figures = output
    .split("\n")
    .slice(-15)
    .join("\n")
    .matchAll(/\d+ ([a-z]+)\b/g);
  const lastOfEach = new Map([...figures].map(([figure, word]) => [word, figure]));
  const counts = numberFirst([...lastOfEach.values()].join());
  return totalOf(counts) > 0 ? counts : undefined;
}

export const totalOf = ({ passed, failed, skipped }: Counts): number => passed + failed + skipped;

/** Changes made by the work that could explain a difference in the test counts. */
export interface Work {
  /** The work added a skip to a file that is not a new test. */
  addsSkip: boolean;
  /** The work changed or deleted a test file. */
  touchesTests: boolean;
}

/** Says why a run that exits with 0 still fails, by comparing its counts with those from before the work. */
export function objectionToCounts(
  before: Counts | undefined,
  after: Counts | undefined,
  work: Work,
): string | undefined {
  const alwaysPrints = before?.runner !== undefined && !RUNNERS[before.runner]?.mayBeSilent;
  if (after?.isCutShort || (alwaysPrints && (!after || (totalOf(after) === 0 && totalOf(before) > 0))))
    return "passes although its tests did not run to their end";
  if (!after) return undefined;

  // Skips may legitimately increase with new tests, or with a file that did not load before.
  const skipped = after.skipped - (before?.skipped ?? 0);
  const isComparable = before !== undefined && totalOf(before) === totalOf(after);
  if (skipped > 0 && (isComparable || work.addsSkip))
    return `passes with ${plural(skipped, "more skipped test")} than before the work`;
  const gone = before && before.failed > 0 && work.touchesTests ? totalOf(before) - totalOf(after) : 0;
  return gone > 0 ? `passes with ${plural(gone, "test")} fewer than before the work` : undefined;
}
