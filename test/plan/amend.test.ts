import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { amendPlan } from "../../src/plan/amend.js";
import { compareJobs, describeJobChange } from "../../src/plan/job-changes.js";
import { newMilestone } from "../../src/plan/milestone.js";
import { NO_PLAN } from "../../src/plan/plan.js";
import { holds } from "../support/property.js";

const written = fc.record({
  id: fc.constantFrom("a", "b", "c", "d"),
  title: fc.constantFrom("One", "Two"),
  checks: fc.constantFrom([{ file: "x" }], [{ file: "y" }]),
});
const jobs = fc
  .uniqueArray(written, { minLength: 1, selector: ({ id }) => id })
  .map((milestones) => parseJob({ goal: "Go.", milestones }));

test("an amended plan has the owner's milestones in their order, and one stays done only if it is unchanged", () => {
  holds(jobs, jobs, fc.nat(4), (former, job, done) => {
    const milestones = former.milestones.map((each, index) => ({
      ...newMilestone(each, "owner"),
      status: index < done ? "done" : "pending",
    }));
    const { plan } = amendPlan(former, job, { ...NO_PLAN, milestones });
    expect(plan.milestones.map(({ id, title, checks }) => ({ id, title, checks }))).toEqual(job.milestones);
    for (const { id, title, checks, status, recheck = false } of plan.milestones) {
      const was = milestones.find((each) => each.id === id && each.status === "done" && each.title === title);
      const sameChecks = was?.checks[0].file === checks[0].file;
      expect([status === "done", recheck]).toEqual([sameChecks, Boolean(was) && !sameChecks]);
    }
  });
});

test("two jobs have a difference to show exactly if they differ", () => {
  holds(jobs, jobs, (a, b) => (compareJobs(a, b).length === 0) === (JSON.stringify(a) === JSON.stringify(b)));
  const before = parseJob({ goal: "Go.", done_when: [{ run: "a" }] });
  const after = parseJob({
    ...before,
    done_when: [{ run: "a" }, { run: "b" }],
    tools: { shell: { network: "x.org" } },
  });
  expect(compareJobs(before, after).map(describeJobChange)).toEqual([
    "- tools.shell.network: false",
    "+ tools.shell.network: x.org",
    "+ done_when: run `b`",
  ]);
});
