import fc from "fast-check";
import { expect, test } from "vitest";
import {
  afterConflict,
  afterFailure,
  afterRound,
  afterSilentEnd,
  betterOf,
} from "../../src/attempts/strategies/retry.js";
import { compareScores, describeScore } from "../../src/plan/score.js";
import { holds } from "../support/property.js";

const budgets = fc.record({ attempts: fc.integer({ min: 1, max: 6 }), replans: fc.nat(4) });

/** What is decided about a milestone whose every attempt fails, until it is skipped or the owner is asked. */
function decisionsUntilTheEnd(budget, { of, hopeless, stronger = 0 }) {
  const decisions = [];
  let failures = 0;
  let replans = 0;
  let strongerModels = stronger;
  while (decisions.length < 200) {
    const next = afterFailure({ failures: ++failures, replans, of, hopeless, strongerModels }, budget);
    decisions.push(next);
    if (next === "skip" || next === "lose" || next === "stuck") break;
    if (next === "replan") [failures, replans, strongerModels] = [0, replans + 1, stronger];
    if (next === "escalate") [failures, strongerModels] = [0, strongerModels - 1];
  }
  return decisions;
}

const retries = (budget, hopeless) => Array(hopeless ? 0 : budget.attempts - 1).fill("retry");

test("a milestone gets all its attempts under each plan, unless the model gives up, and then the owner is asked", () => {
  holds(budgets, fc.boolean(), (budget, hopeless) => {
    const replanned = Array(budget.replans).fill([...retries(budget, hopeless), "replan"]);
    const expected = [...replanned.flat(), ...retries(budget, hopeless), "stuck"];
    expect(decisionsUntilTheEnd(budget, { of: "milestone", hopeless })).toEqual(expected);
  });
});

test("an item is skipped after its attempts, and never costs a replan or the owner's time", () => {
  holds(budgets, fc.boolean(), (budget, hopeless) => {
    expect(decisionsUntilTheEnd(budget, { of: "item", hopeless })).toEqual([...retries(budget, hopeless), "skip"]);
  });
});

test("the owner is asked when the budget has been lowered to less than is already used", () => {
  holds(budgets, fc.nat(5), fc.nat(5), (budget, extraFailures, extraReplans) => {
    const failed = {
      failures: budget.attempts + extraFailures,
      replans: budget.replans + extraReplans,
      of: "milestone",
      strongerModels: 0,
    };
    expect(afterFailure(failed, budget)).toBe("stuck");
  });
});

test("an item that conflicts gets at most one more child, and none while a sibling redoes the same conflict", () => {
  const conflict = { cause: "the same lines" };
  const redoing = (clash) => ({ redo: { row: 1, clash } });
  expect(afterConflict(conflict, {}, [{}, redoing("other lines")])).toBe("redo");
  expect(afterConflict(conflict, redoing("other lines"), [])).toBe("alone");
  expect(afterConflict(conflict, {}, [redoing("the same lines")])).toBe("alone");
  expect(afterConflict({ ...conflict, needsOwnFolder: true }, {}, [])).toBe("alone");
});

test("a round with a failed item never finishes, and is tried again only after a person's help", () => {
  holds(fc.nat(50), fc.integer({ min: 1, max: 50 }), fc.nat(5), (done, failed, attempt) => {
    const items = { done, total: done + failed, attempt };
    expect(afterRound(items, attempt)).toBe("stuck");
    expect(afterRound(items, attempt + 1)).toBe("again");
    expect(afterRound({ ...items, done: items.total }, attempt)).toBe("finish");
  });
});

test("each stronger model gets all the attempts, after the one before and ahead of the replan and the owner", () => {
  holds(budgets, fc.boolean(), fc.nat(3), (budget, hopeless, stronger) => {
    const underOnePlan = [
      ...Array(stronger).fill([...retries(budget, hopeless), "escalate"]),
      retries(budget, hopeless),
    ].flat();
    const expected = [
      ...Array(budget.replans)
        .fill([...underOnePlan, "replan"])
        .flat(),
      ...underOnePlan,
      "stuck",
    ];
    expect(decisionsUntilTheEnd(budget, { of: "milestone", hopeless, stronger })).toEqual(expected);
  });
});

const tally = fc.record({ passed: fc.nat(4), failed: fc.nat(4) });
const scores = fc.record({ tests: tally, checks: tally, broken: fc.nat(1) });
const ofTwelve = (passed) => ({
  tests: { passed, failed: 12 - passed },
  checks: { passed: Number(passed === 12), failed: Number(passed < 12) },
  broken: 0,
});

test("no attempt in any order beats the one that is kept, and the latest of equals is kept", () => {
  holds(fc.array(scores, { minLength: 1 }), (all) => {
    const attempts = all.map((score) => ({ score, checks: "same" }));
    const best = attempts.reduce(betterOf, null);
    for (const [index, { score }] of attempts.entries())
      expect(compareScores(best.score, score)).toBeGreaterThanOrEqual(Number(index > attempts.indexOf(best)));
  });
});

test("a run that crashes before any test is worse than one that names its failures", () => {
  const failing = (failed) => ({ tests: { passed: 0, failed }, checks: { passed: 0, failed: 1 }, broken: 0 });
  expect(compareScores(failing(3), failing(0))).toBeGreaterThan(0);
  expect(compareScores(failing(1), failing(3))).toBeGreaterThan(0);
  expect([ofTwelve(11), failing(3)].map(describeScore)).toEqual(["11 of 12 tests", "0 of 1 check"]);
});

test("an attempt without a claim goes on while it gains, and is verified only if its checks failed before", () => {
  const [before, some, all] = [3, 7, 12].map(ofTwelve);
  expect(afterSilentEnd("steps", { score: some, before })).toBe("go on");
  expect(afterSilentEnd("steps", { score: some, before, best: some })).toBe("fail");
  expect(afterSilentEnd("loop", { score: some, before })).toBe("fail");
  expect(afterSilentEnd("loop", { score: all, before })).toBe("verify");
  expect(afterSilentEnd("loop", { score: all, before: all })).toBe("fail");
  expect(afterSilentEnd("gave up", { score: all, before })).toBe("fail");
});
