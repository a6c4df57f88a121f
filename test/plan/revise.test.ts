import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { comparePlans } from "../../src/plan/compare.js";
import { newMilestone } from "../../src/plan/milestone.js";
import { NO_PLAN } from "../../src/plan/plan.js";
import { objections, revise } from "../../src/plan/revise.js";
import { holds } from "../support/property.js";

test("a comparison of plans shows every check of both, and calls weakened exactly those that are gone", () => {
  const job = parseJob({ goal: "x", done_when: [{ file: "z" }] });
  const checks = fc.shuffledSubarray([..."wxyz"], { minLength: 1 }).map((files) => files.map((file) => ({ file })));
  const milestone = fc.record({ id: fc.constantFrom(..."abcd"), title: fc.constantFrom("One", "Two"), checks });
  const plans = fc
    .uniqueArray(milestone, { selector: ({ id }) => id })
    .map((milestones) => ({ ...NO_PLAN, milestones }));
  const tested = ({ milestones }) => milestones.flatMap(({ checks }) => checks.map(({ file }) => `file \`${file}\``));
  holds(plans, plans, (before, after) => {
    const shown = comparePlans(job, before, after).flatMap(({ checks }) => checks);
    const texts = (...changes) => shown.flatMap(({ text, change }) => (changes.includes(change) ? text : [])).sort();
    expect(texts("same", "added")).toEqual(tested(after).sort());
    expect(texts("same", "removed", "weakened")).toEqual(tested(before).sort());
    expect(texts("weakened")).toEqual(
      tested(before)
        .filter((text) => ![...tested(after), "file `z`"].includes(text))
        .sort(),
    );
    expect(comparePlans(job, after, after).filter(({ change }) => change !== "same")).toEqual([]);
  });
});

test("no replan changes finished milestones, the owner's checks or their order, or the frozen proposals", () => {
  const ids = fc.shuffledSubarray([..."abcdxyz"], { minLength: 1 });
  const job = parseJob({ goal: "g", milestones: [..."abcd"].map((id) => ({ id, checks: [{ file: id }] })) });
  holds(fc.nat(4), ids, (finished, submitted) => {
    const milestones = job.milestones.map((each, index) => ({
      ...newMilestone(each, "owner"),
      status: index < finished ? "done" : "pending",
    }));
    const weak = [{ run: "true" }];
    const submission = { milestones: submitted.map((id) => ({ id, checks: weak })), done_when: weak, protect: ["x"] };
    const { plan, dropped } = revise(job, { ...NO_PLAN, milestones }, submission);

    expect(plan.milestones.filter(({ author }) => author === "owner")).toEqual(milestones);
    expect(plan.milestones.slice(0, finished)).toEqual(milestones.slice(0, finished));
    expect(plan.milestones.map(({ id }) => id).sort()).toEqual([...new Set([..."abcd", ...submitted])].sort());
    expect([plan.proposed, dropped]).toEqual([NO_PLAN.proposed, []]);
  });
});

test("with the shell off, the planner cannot run commands of its own through a check", () => {
  const job = parseJob({ goal: "g", tools: { shell: false }, done_when: [{ run: "npm test" }] });
  const submit = (run) => objections(job, NO_PLAN, { milestones: [{ id: "m", checks: [{ run }] }] }, []);
  expect([submit("npm test"), submit("make")]).toEqual([[], [expect.stringContaining("has no shell")]]);
});
