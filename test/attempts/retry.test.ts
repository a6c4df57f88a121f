import fc from "fast-check";
import { expect, test } from "vitest";
import { afterConflict, afterFailure, afterRound } from "../../src/attempts/strategies/retry.js";
import { holds } from "../support/property.js";

const budgets = fc.record({ attempts: fc.integer({ min: 1, max: 6 }), replans: fc.nat(4) });

/** What is decided about a milestone whose every attempt fails, until it is skipped or the owner is asked. */
function decisionsUntilTheEnd(budget, { isItem, hopeless }) {
  const decisions = [];
  let failures = 0;
  let replans = 0;
  while (decisions.length < 100) {
    const next = afterFailure({ failures: ++failures, replans, isItem, hopeless }, budget);
    decisions.push(next);
    if (next === "skip" || next === "stuck") break;
    if (next === "replan") [failures, replans] = [0, replans + 1];
  }
  return decisions;
}

const retries = (budget, hopeless) => Array(hopeless ? 0 : budget.attempts - 1).fill("retry");

test("a milestone gets all its attempts under each plan, unless the model gives up, and then the owner is asked", () => {
  holds(budgets, fc.boolean(), (budget, hopeless) => {
    const replanned = Array(budget.replans).fill([...retries(budget, hopeless), "replan"]);
    const expected = [...replanned.flat(), ...retries(budget, hopeless), "stuck"];
    expect(decisionsUntilTheEnd(budget, { isItem: false, hopeless })).toEqual(expected);
  });
});

test("an item is skipped after its attempts, and never costs a replan or the owner's time", () => {
  holds(budgets, fc.boolean(), (budget, hopeless) => {
    expect(decisionsUntilTheEnd(budget, { isItem: true, hopeless })).toEqual([...retries(budget, hopeless), "skip"]);
  });
});

test("the owner is asked when the budget has been lowered to less than is already used", () => {
  holds(budgets, fc.nat(5), fc.nat(5), (budget, extraFailures, extraReplans) => {
    const failed = { failures: budget.attempts + extraFailures, replans: budget.replans + extraReplans, isItem: false };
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
