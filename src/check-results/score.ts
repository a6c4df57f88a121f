import type { Check } from "../job/checks.js";
import { isAmong } from "../plan/plan.js";
import type { Score } from "../plan/score.js";
import type { TestResult } from "./junit.js";
import type { Evaluated } from "./outcome.js";

/** Scores a milestone from the results of its own checks and of the invariants. */
export function scoreOf(results: Evaluated[], own: Check[], invariants: Check[]): Score {
  const counted = results.filter(({ check }) => isAmong(own, check));
  const sum = (count: (result: Evaluated) => number) => counted.reduce((total, result) => total + count(result), 0);
  const reported = ({ tests }: Evaluated, status: TestResult["status"]) =>
    tests?.results.filter((test) => test.status === status && !test.isNoTest).length;
  const testsThat = (status: "passed" | "failed") =>
    sum((result) => reported(result, status) ?? result.counts?.[status] ?? 0);
  return {
    tests: { passed: testsThat("passed"), failed: testsThat("failed") },
    checks: { passed: sum(({ pass }) => Number(pass)), failed: sum(({ pass }) => Number(!pass)) },
    broken: results.filter(({ check, pass }) => !pass && !isAmong(own, check) && isAmong(invariants, check)).length,
  };
}
