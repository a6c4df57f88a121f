import { plural } from "../base/text.js";

/** How far a milestone's work has got, by its checks. */
export interface Score {
  /** Both are zero if no check says how many tests it ran. */
  tests: { passed: number; failed: number };
  checks: { passed: number; failed: number };
  /** How many invariants fail. */
  broken: number;
}

/** Positive if `a` is better. Some runners report only failing tests, so having fewer failures also counts. */
export function compareScores(a: Score, b: Score): number {
  const failuresOf = ({ tests }: Score) => (tests.passed + tests.failed > 0 ? tests.failed : Number.MAX_SAFE_INTEGER);
  return (
    b.broken - a.broken ||
    a.tests.passed - b.tests.passed ||
    a.checks.passed - b.checks.passed ||
    failuresOf(b) - failuresOf(a)
  );
}

export const passesAll = ({ checks, broken }: Score): boolean => checks.failed + broken === 0;

export const passesAny = ({ tests, checks }: Score): boolean => tests.passed + checks.passed > 0;

/** Such as "11 of 12 tests". */
export function describeScore({ tests, checks, broken }: Score): string {
  const byTests = tests.passed > 0 && (tests.failed > 0 || checks.failed === 0);
  const { passed, failed } = byTests ? tests : checks;
  const share = `${passed} of ${plural(passed + failed, byTests ? "test" : "check")}`;
  return broken > 0 ? `${share}, and breaks ${plural(broken, "invariant")}` : share;
}
