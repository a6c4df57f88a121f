import fc from "fast-check";
import { expect, test } from "vitest";
import { readJobText } from "../../src/job/file.js";
import { parseJob } from "../../src/job/parse.js";
import { printJob } from "../../src/job/print.js";
import { rewriteJob, writtenJob } from "../../src/job/rewrite.js";

const RUNS = { seed: 22, numRuns: 300 };
const some = (keys) => fc.record(keys, { requiredKeys: [], noNullPrototype: true });
const patterns = fc.subarray(["a", "b", "c", "d"]);
const total = fc.integer({ min: 1, max: 5 });
const written = fc.record({
  goal: fc.string({ unit: "grapheme" }).map((text) => `Goal ${text}\ncost: 5`),
  workspace: some({ protect: patterns, freeze: patterns, hide: patterns }),
  budget: some({ cost: total, steps: total, time: total.map((hours) => `${hours}h`) }),
  review: fc.option(fc.boolean(), { nil: undefined }),
});

test("a whole job lifts only the limits and protections that it names and has changed", () => {
  const rewrites = (inForce, earlier, given) => {
    const [before, first] = [parseJob(inForce), parseJob(earlier)];
    const after = parseJob(rewriteJob(before, first, writtenJob(given), []));
    expect(after.goal).toBe(given.goal);
    for (const key of ["protect", "freeze", "hide"]) {
      const list = given.workspace[key];
      expect(after.workspace[key] ?? []).toEqual(expect.arrayContaining(list ?? []));
      for (const lifted of (before.workspace[key] ?? []).filter((entry) => !after.workspace[key]?.includes(entry)))
        expect(list?.length === 0 || (list && first.workspace[key].includes(lifted))).toBe(true);
    }
    for (const key of ["cost", "steps", "time"]) {
      const size = ({ budget }) => Number.parseFloat(budget[key] ?? "Infinity");
      if (given.budget[key] === undefined) expect(size(after)).toBe(size(before));
      else expect(size(after)).toBe(size(given) === size(first) ? Math.min(size(given), size(before)) : size(given));
    }
    if (before.review && !after.review) expect([given.review, first.review === false]).toEqual([false, false]);
  };
  fc.assert(fc.property(written, written, written, rewrites), RUNS);
});

test("a printed job reads back as the same job, with its version", () => {
  const printed = { thread: "t-1", version: "abc123" };
  const readsBack = (input) => {
    const job = parseJob(input);
    for (const text of [printJob(job, printed, []), `\ufeff${printJob(job, printed, []).replaceAll("\n", "\r\n")}`])
      expect(readJobText(text)).toMatchObject({ job: JSON.parse(JSON.stringify(job)), printed });
  };
  fc.assert(fc.property(written, readsBack), { ...RUNS, numRuns: 50 });
});
