import { expect, test } from "vitest";
import { call, finish, plan, shell, write } from "../support/calls.js";
import { CHECKS, FIX, sums } from "../support/sums.js";
import { world } from "../support/world.js";

const GREEN = { "src/add.sh": "add() { echo $(($1 + $2)); }\n" };
const verdict = (pass, reason) => call("submit_verdict", { pass, reason });

test("the planner and the executor see how the check fails, and what the sandbox offers", async () => {
  const w = await sums([FIX]);
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("planner")[0].text).toMatch(/and no network.*Before the work, this fails.*wrong sum/s);
  expect(w.asked("executor")[0].text).toMatch(/Before the work, this fails.*wrong sum/s);
});

test.for([
  [{ done_when: [{ run: "no-such-runner test" }] }, "needs no-such-runner, which is not installed"],
  [{ done_when: [{ run: "sleep 30", timeout: "1s" }] }, "does not end in its time"],
  [{ invariants: [{ run: "false" }] }, "is an invariant, and fails already. Mend it, or give it `junit` and `ratchet"],
  [{ invariants: [{ run: "false" }], milestones: [{ id: "m", checks: CHECKS }] }, "is an invariant"],
])("a job with %j asks before it spends", async ([keys, advice]) => {
  const w = await sums([FIX]);
  const { status, reason } = await w.start(keys, { yes: true });
  expect([status, reason, w.model.requests]).toEqual(["needs_human", expect.stringContaining(advice), []]);
});

test("once the owner has mended an invariant, the job goes on with all its attempts", async () => {
  const w = await sums([FIX]);
  await w.start({ invariants: [{ file: "licence" }], workspace: { isolation: "none" } });
  w.write({ licence: "MIT" });
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.logs("setback")).toEqual([]);
});

test("a program that the work is to make is not asked about", async () => {
  const checks = [{ run: "./greet" }];
  const executor = [[shell("echo 'echo hi' > greet; chmod +x greet"), finish()]];
  const w = await world({ planner: [plan([{ id: "m", checks }])], executor });
  expect((await w.run({ done_when: checks })).status).toBe("complete");
});

test("with a green suite, a job that changes nothing is not complete, whatever --yes says", async () => {
  const w = await sums([], { files: GREEN });
  const { status, reason } = await w.start({}, { yes: true });
  expect(w.asked("planner")[0].text).toContain("Give the plan a check that fails now");
  expect([status, reason]).toEqual(["needs_human", "The job has changed nothing."]);
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
});

test("with a green suite, a mere comment is reviewed", async () => {
  const w = await sums(["echo '# no longer flaky' >> src/add.sh", "echo 'sub() { :; }' >> src/add.sh"], {
    files: GREEN,
    judge: [verdict(false, "It is only a comment."), verdict(true, "It subtracts.")],
  });
  expect((await w.start()).status).toBe("complete");
  expect(w.told(1)).toContain("It is only a comment.");
});

test("with a green suite, a plan whose own check fails at first needs no review", async () => {
  const w = await sums([], {
    files: GREEN,
    planner: [plan([{ id: "work", checks: [{ file: "src/sub.sh" }] }])],
    executor: [[write("src/sub.sh"), finish()]],
  });
  expect([(await w.start()).status, w.asked("judge")]).toEqual(["complete", []]);
});

test("after an amendment in mid-milestone, a check is not tried again on half-done work", async () => {
  const w = await sums([], { executor: [shell(FIX), finish(), finish()] });
  await w.start({ budget: { steps: 1 } });
  await w.longhaul.amend(w.name, { goal: "Do the job well.", budget: { steps: 9 } });
  expect((await w.resume({ yes: true })).status).toBe("complete");
  expect(await w.logs("weak_check")).toEqual([]);
});
