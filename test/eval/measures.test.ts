import fc from "fast-check";
import { expect, test } from "vitest";
import { gainOver, interval, spread } from "../../src/eval/measures.js";
import { holds } from "../support/property.js";

test("the interval is Wilson's and holds its rate, and percentiles are by nearest rank", () => {
  expect(interval({ count: 8, of: 10 }).map((bound) => bound.toFixed(3))).toEqual(["0.490", "0.943"]);
  holds(fc.nat(500), fc.integer({ min: 1, max: 500 }), (count, more) => {
    const [low, high] = interval({ count, of: count + more });
    expect([low - 1e-9 <= count / (count + more), count / (count + more) < high]).toEqual([true, true]);
  });
  expect(spread(Array.from({ length: 20 }, (_, index) => 20 - index))).toEqual({ p50: 10, p95: 19, max: 20 });
});

test("the gain over the loop counts only the trials that both have run, and its interval holds it", () => {
  const column = (...outcomes) => outcomes.map((correct, index) => ({ job: `job ${index}`, trial: 1, correct }));
  const { pairs, difference, interval } = gainOver(
    column(true, false, false, false),
    column(true, true, true, false, true),
  );
  expect({ pairs, difference }).toEqual({ pairs: 4, difference: 0.5 });
  expect(interval).toEqual([expect.closeTo(-0.166, 3), expect.closeTo(0.832, 3)]);
});
