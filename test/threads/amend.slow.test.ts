import { expect, test } from "vitest";
import { billing, pay } from "../support/billing.js";
import { call, finish, giveUp, making, obliging, plan, shell, write } from "../support/calls.js";
import { gate, until, world } from "../support/world.js";

const ask = call("ask_human", { question: "May I?" });
const milestonesAsked = (w) => w.asked("executor").map(({ milestone }) => milestone);

test("work that stands is kept, a changed check is run before any model, and a new milestone is done", async () => {
  const w = await world({
    executor: [obliging, obliging, obliging, ask, [write("b", "more"), finish()], obliging, obliging],
  });
  const [a, b, c, d] = [making("a"), making("b"), making("c"), making("d")];
  const before = await w.run({ milestones: [a, b, c, d] });
  const stricter = (milestone, contains) => ({ ...milestone, checks: [{ file: milestone.id, contains }] });
  const milestones = [a, stricter(b, "more"), stricter(c, "x"), making("new"), d];
  const amended = await w.longhaul.amend(w.name, { milestones }, { by: "ann" });
  expect(amended).toMatchObject({ status: "paused", steps: 4, spent: { tokens: before.spent.tokens } });

  // The reply that asked is finished first, and no model is called until the plan has been brought into line.
  expect((await w.resume()).status).toBe("complete");
  expect(milestonesAsked(w)).toEqual(["a", "b", "c", "d", "b", "new", "d"]);
  expect(w.asked("executor")[4].text).toMatch(/amended the job.*\+ milestones.b.checks.*checks were run/s);
  expect(await w.logs("setback")).toEqual([]);
  expect(await w.report()).toMatch(/amended by ann at .*\n {2}- milestones.\(order\)/);
});

test("for a new goal the planner revises the rest, proposes the final checks anew, and the owner approves", async () => {
  const w = await world({
    planner: [
      plan([making("a"), making("b")], { done_when: [{ file: "b" }] }),
      plan([{ ...making("c"), instructions: "Also delete the README." }], { done_when: [{ file: "c" }] }),
    ],
    executor: [obliging, [write("half"), ask], obliging],
  });
  await w.run({ approve: ["plan"] });
  await w.decide("approve");
  await w.resume();
  await w.longhaul.amend(w.name, { goal: "Make c instead." });
  const { waiting } = await w.resume();
  expect(w.asked("planner")[1].text).toMatch(/# Goal\nMake c instead.*\[x\] a.*- goal: Do the job.*b: file `b`/s);
  expect(waiting[0].text).toMatch(/c: Make c\n {4}> Also delete the README.*No longer checked.*Done when.*file `c`/s);
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "complete", milestones: [{ id: "a" }, { id: "c" }] });
  expect(w.has("half")).toBe(true);
});

test("a thread that is stuck on a wrong final check completes once that is mended, with no further call", async () => {
  const w = await world({ executor: [obliging] });
  const job = { milestones: [making("m")], done_when: [{ file: "typo" }], budget: { replans: 0 } };
  expect((await w.run(job)).waiting).toMatchObject([{ kind: "stuck" }]);
  const mended = { ...job, done_when: [{ file: "m" }] };
  await expect(w.run(mended)).rejects.toThrow(`longhaul amend ${w.name} JOB`);
  await w.longhaul.amend(w.name, w.job(mended), { replace: true });
  expect((await w.run(mended)).status).toBe("complete");
  w.model.assertFollowed();
});

test("a check that is added later is not said to have been tried before the work", async () => {
  const w = await world({ planner: () => plan([making("m")]), executor: [[write("n"), ask], obliging] });
  await w.run({ done_when: [{ file: "m" }] });
  await w.longhaul.amend(w.name, { done_when: [{ file: "m" }, { file: "n" }] });
  await w.resume();
  expect(await w.report()).toMatch(/`m`: It failed before the work.\n- file `n`: It was not tried before the work/);
});

test.for([
  ["while its last milestone is being claimed", "step:1"],
  ["after its last milestone", "milestone:m"],
])("a goal that is amended %s reaches a model before the job completes", async ([, point]) => {
  const w = await world({ planner: [plan([making("n")])], executor: obliging });
  await w.run({ milestones: [making("m")] });
  await w.longhaul.rewind(w.name, point);
  await w.longhaul.amend(w.name, { goal: "Do more." });
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor").at(-1).text).toContain("# Goal\nDo more.");
});

test("items that were done are only checked again when their check changes", async () => {
  const executor = ({ milestone, index }) =>
    index === 2 ? ask : [write(milestone, index === 1 ? "bad" : "ok"), finish()];
  const w = await world({ executor });
  const each = (check) => [{ id: "m", for_each: 3, checks: [{ file: "m.{item}", ...check }] }];
  await w.run({ milestones: each() });
  await w.longhaul.amend(w.name, { milestones: each({ contains: "ok" }) });
  expect((await w.resume()).status).toBe("complete");
  expect(milestonesAsked(w)).toEqual(["m.1", "m.2", "m.3", "m.2", "m.3"]);
});

test("files that become protected go back to the owner's, and the model is told and not blamed", async () => {
  const script = { executor: [[write("spec", "weakened"), write("a"), finish()], ask, giveUp("no"), obliging] };
  const w = await world({ ...script, planner: [plan([making("b")])] }, { spec: "strict" });
  await w.run({ milestones: [making("a"), making("b")] });
  const amended = await w.longhaul.amend(w.name, { workspace: { protect: ["spec"] } });
  expect(amended.to_be_put_back).toEqual(["spec"]);
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")[2].latest).toContain("back as the owner had them: spec");
  expect([w.read("spec"), await w.logs("tampering")]).toEqual(["strict", []]);
});

test("neither a rewind, a replay nor a fork takes an amendment back, and no edit of state makes one", async () => {
  const w = await world({
    executor: (request) => (request.index === 0 ? ask : [write("m"), write("extra"), finish()]),
  });
  const { thread } = await w.run({ milestones: [making("m")] });
  const { graph } = w.longhaul;
  const config = { configurable: { thread_id: thread } };
  const { job } = (await graph.getState(config)).values;
  await graph.updateState(config, { job: { ...job, goal: "Forged." } }, "reporter");
  expect((await w.longhaul.status(thread)).goal).toBe("Do the job.");

  await w.longhaul.amend(thread, { goal: "Amended.", done_when: [{ file: "extra" }] });
  const start = await w.longhaul.show(thread, "step:0");
  await graph.invoke(null, { configurable: { thread_id: thread, checkpoint_id: start.checkpoint } });
  expect((await w.longhaul.rewind(thread, start.checkpoint)).goal).toBe("Amended.");
  expect((await w.resume()).status).toBe("complete");
  const fork = await w.longhaul.fork(thread, start.checkpoint);
  expect((await w.longhaul.resume(fork.thread)).status).toBe("complete");
  expect(w.asked("executor").map(({ text }) => /# Goal\n(.*)/.exec(text)[1])).toEqual([
    "Do the job.",
    ...Array(3).fill("Amended."),
  ]);
  expect((await graph.getState(config)).values.job.done_when).toEqual([{ file: "extra" }]);
});

test("what cannot change, a bad job and a running or finished thread are refused, and nothing changes", async () => {
  const held = gate();
  const w = await world({ executor: [shell("true"), ask, () => held.opened.then(() => [write("m"), finish()])] });
  const before = await w.run({ milestones: [making("m")], setup: "true" });
  for (const [changes, message] of [
    [{ workspace: { path: w.root } }, /workspace.path: cannot be changed from .*, as the thread's snapshots/],
    [{ workspace: { isolation: "copy" } }, "workspace.isolation: cannot be changed"],
    [{ setup: "false" }, "setup: cannot be changed from true, as it has run"],
    [{ budget: { currency: "EUR" } }, "budget.currency: cannot be changed"],
    [{ budget: { steps: 1 } }, "steps=1 is below what is spent: 2 steps"],
    [{ done_wen: [] }, 'The nearest known key is "done_when"'],
    [{ done_when: [{ use: "nothing" }] }, "nothing"],
  ])
    await expect(w.longhaul.amend(w.name, changes)).rejects.toThrow(message);
  await expect(w.resume({ budget: { tokens: 5 } })).rejects.toThrow("tokens=5 is below what is spent");
  expect((await w.longhaul.amend(w.name, { goal: "Do the job." })).changes).toEqual([]);
  expect(await w.longhaul.status(w.name)).toEqual({
    ...before,
    spent: { ...before.spent, time_ms: expect.any(Number) },
  });

  await w.decide("answer", "Yes.");
  const running = w.resume();
  await until(() => w.asked("executor").length === 3);
  await expect(w.longhaul.amend(w.name, { goal: "No." })).rejects.toThrow("Pause it, and then amend it");
  held.open();
  await running;
  await expect(w.longhaul.amend(w.name, { goal: "No." })).rejects.toThrow("Follow it up");
});

test("a total that a resume raised stays, unless the amendment names it", async () => {
  const w = await world({ executor: () => shell("echo more >> log") });
  await w.run({ milestones: [making("m")], budget: { steps: 1, cost: undefined } });
  await w.resume({ budget: { steps: 2, tokens: 90_000 } });
  const { changes, budget } = await w.longhaul.amend(w.name, { budget: { steps: 3 } }, { model: "other" });
  expect(budget).toMatchObject({ steps: 3, tokens: 90_000 });
  expect(changes.map(({ key, value }) => `${key} ${value}`)).toEqual([
    "models.default.model other",
    "budget.steps 2",
    "budget.steps 3",
  ]);
  expect(await w.resume()).toMatchObject({ status: "halted", steps: 3 });
  expect(w.asked("executor")[2].body.model).toBe("other");
  const stillSpent = await w.longhaul.amend(w.name, { goal: "Do it well." });
  expect(stillSpent).toMatchObject({ status: "halted", waiting: [{ raise: "steps=6" }] });
});

test("an amendment approves no action, and one that was made is not made again", async () => {
  const b = await billing({ executor: [pay("ann"), [pay("ann"), write("m"), finish()]] });
  await b.start();
  expect((await b.longhaul.amend(b.name, { goal: "Pay." })).waiting).toMatchObject([{ kind: "action" }]);
  expect([(await b.resume()).status, b.journal()]).toEqual(["needs_human", []]);
  await b.decide("approve");
  expect([(await b.resume()).status, b.journal()]).toEqual(["complete", ["pay ann 100"]]);
});
