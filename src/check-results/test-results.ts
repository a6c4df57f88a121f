import { digest, listSome } from "../base/text.js";
import type { TestResult } from "./junit.js";

/* Compares a report's tests with those that are known from before. */

export interface KnownTests {
  /** The tests that ran before the work. None may go missing or become skipped. */
  required: string[];
  /** The tests that failed before the work. */
  failed: string[];
  /** The tests that passed before the work, or at any verified milestone since. */
  passed: string[];
  /** The names are digests. A model can read stored rows, and must not learn the names of hidden tests. */
  hashed: boolean;
}

const GROUPS = ["fixed", "failing", "broken", "missing", "skipped"] as const;
type Group = (typeof GROUPS)[number];

/** `broken` tests have passed before and `failing` ones have not. `skipped` lists only those that ran before. */
export type Comparison = Record<Group, string[]> & { passed: number };

/** A comparison cut down to what state can hold. */
export type TestSummary = Record<Group, { count: number; names: string[] }> & { check: string; passed: number };

const NAMES_KEPT = 20;
const WORDS: Record<Group, string> = {
  fixed: "Fixed",
  failing: "Still failing",
  broken: "Newly broken",
  missing: "Missing",
  skipped: "Now skipped",
};

const keyFor = (hashed: boolean) => (name: string) => (hashed ? digest(name).slice(0, 12) : name);
const namesOf = (results: TestResult[]) => results.map(({ name }) => name);

export function knownAtStart(results: TestResult[], hashed: boolean): KnownTests {
  const real = results.filter(({ isNoTest }) => !isNoTest);
  const keysOf = (...statuses: TestResult["status"][]) =>
    namesOf(real.filter(({ status }) => statuses.includes(status))).map(keyFor(hashed));
  return { required: keysOf("passed", "failed"), failed: keysOf("failed"), passed: keysOf("passed"), hashed };
}

/** Adds the passing tests of an accepted run to the known tests. */
export function withPasses(known: KnownTests, results: TestResult[]): KnownTests {
  const passing = namesOf(results.filter(({ status }) => status === "passed")).map(keyFor(known.hashed));
  return { ...known, passed: [...new Set([...known.passed, ...passing])] };
}

export function compare(known: KnownTests, results: TestResult[]): Comparison {
  const key = keyFor(known.hashed);
  const [required, passedBefore] = [new Set(known.required), new Set(known.passed)];
  const failedBefore = new Set(known.failed);
  const present = new Set(namesOf(results).map(key));
  const those = (status: TestResult["status"], holds: (key: string) => boolean) =>
    namesOf(results.filter((result) => result.status === status && holds(key(result.name))));
  return {
    passed: those("passed", () => true).length,
    fixed: those("passed", (name) => failedBefore.has(name)),
    failing: those("failed", (name) => !passedBefore.has(name)),
    broken: those("failed", (name) => passedBefore.has(name)),
    missing: known.required.filter((name) => !present.has(name)).map((name) => (known.hashed ? "a test" : name)),
    skipped: those("skipped", (name) => required.has(name) || passedBefore.has(name)),
  };
}

/** Why these results fail a check, if they do. With a ratchet, a test that has never passed may go on failing. */
export function objectionTo({ failing, broken, missing, skipped }: Comparison, ratchet: boolean): string | undefined {
  if (missing.length > 0) return "Tests that were there before the work are missing.";
  if (skipped.length > 0) return "Tests that ran before are now skipped.";
  if (broken.length > 0) return "Tests that passed before now fail.";
  return failing.length > 0 && !ratchet ? "Tests fail." : undefined;
}

export function summarize(check: string, comparison: Comparison): TestSummary {
  const cut = (names: string[]) => ({
    count: names.length,
    names: names.slice(0, NAMES_KEPT).map((name) => name.slice(0, 200)),
  });
  const groups = Object.fromEntries(GROUPS.map((group) => [group, cut(comparison[group])]));
  return { check, passed: comparison.passed, ...groups } as TestSummary;
}

/** A line of counts, and then a line of names for each group that has any. */
export function describeTests(summary: TestSummary, { withNames = true } = {}): string[] {
  const groups = GROUPS.filter((group) => summary[group].count > 0);
  const counts = [
    `${summary.passed} passed`,
    ...groups.map((group) => `${summary[group].count} ${WORDS[group].toLowerCase()}`),
  ];
  const named = (group: Group) => {
    const { count, names } = summary[group];
    return `${WORDS[group]}: ${listSome(names, NAMES_KEPT)}${count > names.length ? ` and ${count - names.length} more` : ""}`;
  };
  return [`Tests: ${counts.join(", ")}.`, ...(withNames ? groups.map(named) : [])];
}
