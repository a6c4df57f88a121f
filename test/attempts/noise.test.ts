import fc from "fast-check";
import { expect, test } from "vitest";
import * as improve from "../../src/attempts/strategies/improve.js";
import * as noise from "../../src/attempts/strategies/noise.js";
import { numberIn, whyOtherNumber } from "../../src/check-results/numbers.js";
import { simulation } from "../support/noise.js";
import { holds } from "../support/property.js";

const { machines, job } = simulation({ ...noise, ...improve }, 26);
const shareKept = (jobs, make) =>
  Array.from({ length: jobs }, make).filter((rounds) => rounds.at(-1).kept).length / jobs;

test.each(machines)(
  "of 1,000 jobs in which no change helps, at most 5% keep one, on a machine with %s noise",
  (machine) => {
    expect(shareKept(1000, () => job(machine, 0.1))).toBeLessThanOrEqual(0.05);
  },
);

test.each(["even", "steady drift", "wandering drift"])(
  "a gain of three times the noise is kept 9 times in 10: %s",
  (machine) => {
    expect(shareKept(300, () => job(machine, 0.1, { gain: 30, patience: 1 }))).toBeGreaterThanOrEqual(0.9);
  },
);

test("a steady number takes one pair to drop a change and three to keep the smallest gain, in either direction", () => {
  const verdicts = (direction, after) =>
    [1, 2, 3].map((count) => noise.weigh(Array(count).fill({ before: 1000, after }), { direction, rounds: 50 }, true));
  expect(verdicts("minimize", 999)).toEqual(["more", "more", "gain"]);
  expect(verdicts("maximize", 1001)).toEqual(["more", "more", "gain"]);
  expect([verdicts("minimize", 1000)[0], verdicts("maximize", 999)[0]]).toEqual(["none", "none"]);
});

test("rounds always end, and a person's help gives a whole new allowance", () => {
  const limit = fc.integer({ min: 1, max: 12 });
  holds(limit, limit, fc.array(fc.boolean(), { minLength: 12 }), (most, patience, keeps) => {
    const metric = { direction: "minimize", rounds: most, patience };
    const improvement = { rounds: [], best: 1, helpedAt: 0, escalatedAt: 0 };
    do improvement.rounds.push({ kept: keeps[improvement.rounds.length] });
    while (improve.nextRound(metric, improvement, 0) === "again");
    const { rounds } = improvement;
    expect(rounds.length).toBeLessThanOrEqual(most);
    if (rounds.length < most) expect(rounds.slice(-patience)).toEqual(Array(patience).fill({ kept: false }));
    expect(improve.nextRound(metric, { ...improvement, helpedAt: rounds.length }, 0)).toBe("again");
  });
});

test.each([
  ["took 12.5ms\n", undefined, 12.5],
  ["  48213 dist/app2.js\n", undefined, 48213],
  ["1,234,567 ops/sec on v20.1.2", undefined, 1234567],
  ["p95: 3e-2\r\ndone\r\n", undefined, 0.03],
  ["reward=-0.25", undefined, -0.25],
  ["METRIC score=.5", undefined, 0.5],
  ["loss 0.9 step 1\nloss 0.4 step 2", "loss (\\S+)", 0.4],
  ["loss NaN", "loss (\\S+)", undefined],
  ["all fine", undefined, undefined],
])("the number in %j", (output, matches, value) => {
  expect(numberIn(output, matches)?.value).toBe(value);
});

test("a number that the code under test adds, or one in another unit, is not taken for the benchmark's", () => {
  const doubt = (output) => whyOtherNumber(numberIn(output).form, numberIn("took 900 ms").form);
  expect(doubt("warming up 3\ntook 12 ms")).toBeUndefined();
  for (const output of ["took 900 ms\n0", "took 900 ms\ntook 1 ms", "took 1.2 s"]) expect(doubt(output)).toBeDefined();
});
