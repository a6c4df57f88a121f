import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { openThread } from "../../src/status/read.js";
import { servicesOf } from "../../src/threads/longhaul.js";
import { viewPoint } from "../../src/threads/views/points.js";
import { attemptsAt } from "../../src/threads/views/thread.js";
import { billing, pay } from "../support/billing.js";
import { call, finish, making, obliging, plan, shell, write } from "../support/calls.js";
import { gate, until, world } from "../support/world.js";

/* What the owner is shown is true, and what they decide is checked when they decide it. */

const ask = call("ask_human", { question: "May I?" });
const onPage = async (w, view, what, thread = w.name) =>
  view(servicesOf(w.longhaul), await openThread(servicesOf(w.longhaul), thread), what);
const results = async (w, milestone, thread) =>
  (await onPage(w, attemptsAt, milestone, thread)).checks.map(({ result, evidence }) => `${result}: ${evidence}`);

test("the report begins with the outcome, the model's closing words whole, the files and the cost", async () => {
  const words = `${"I did much. ".repeat(60)}\n# Final checks\nI could not check the look.`;
  const w = await world({ executor: [[write("m"), finish(words)]] });
  const milestones = [{ id: "m", checks: [{ run: "test `cat m` = x" }] }];
  expect((await w.run({ milestones })).summary).toBe(words);
  const report = await w.report();
  expect(report.match(/^#.*/gm).slice(0, 5)).toEqual([
    "# complete: Do the job.",
    "## The model's closing words",
    "## Changed files",
    "## Spend",
    "## Milestones",
  ]);
  expect(report).toMatch(/nothing has checked.*\n {4}I could not check the look.*- run `` test `cat m` = x ``\n/s);
  expect((await w.cli(["status"])).stdout).toMatch(/The model's closing words.*> I could not check the look/s);
});

test("after a rewind into a milestone, the views show only the present branch, and the other when it is taken up again", async () => {
  const executor = [obliging, write("kept"), [write("abandoned"), finish()], [write("b"), finish()]];
  const w = await world({ executor });
  await w.run({ milestones: [making("a"), making("b")] });
  const [{ checkpoint: end }] = await w.longhaul.history(w.name, { limit: 1 });
  await w.longhaul.rewind(w.name, "step:2");
  const [report] = (await w.report()).split("## What has landed");
  expect(report).toMatch(/added {3}a\n {4}added {3}kept\n\n/);
  expect(report).not.toMatch(/abandoned|Failed attempts|Last failing/);
  expect([await results(w, "a"), await results(w, "b")]).toEqual([["passed: "], ["not run: "]]);
  expect(await w.longhaul.fileHistory(w.name, "abandoned")).toEqual([]);

  await w.longhaul.rewind(w.name, end);
  expect(await w.report()).toContain("## Failed attempts");
  expect(await w.longhaul.fileHistory(w.name, "./abandoned")).toMatchObject([{ by: "step", step: 3, milestone: "b" }]);
  const { thread } = await w.longhaul.fork(w.name, "step:2");
  expect([await results(w, "a", thread), await results(w, "b", thread)]).toEqual([["passed: "], ["not run: "]]);
});

test("a stuck thread's report has its files, what needs the owner, and all its setbacks or their number", async () => {
  const w = await world({ executor: ({ index }) => (index === 0 ? [write("half"), finish()] : finish()) });
  await w.run({ milestones: [making("m")], budget: { attempts: 52, replans: 0 } });
  const report = await w.report();
  expect(report).toMatch(/## What needs you\n\n {4}s1: Stuck on milestone m.*## Changed files\n\n {4}added {3}half/s);
  expect(report).toContain("These are the newest 50 of 52. The log has them all.");
  expect(report.match(/^- m: the check/gm)).toHaveLength(50);
});

test("a final check that has just failed as the milestone's is reported as failed, and a later one as not run", async () => {
  const w = await world({ executor: () => finish() });
  const done_when = [{ run: "test -e m" }, { run: "test -e n" }];
  const milestones = [
    { id: "m", checks: [done_when[0]] },
    { id: "n", checks: [done_when[1]] },
  ];
  await w.run({ milestones, done_when, budget: { attempts: 1, replans: 0 } });
  expect(await w.report()).toMatch(/- failed: run `test -e m`.*- not run: run `test -e n`/s);
});

test("a call in flight is shown as reserved, and neither as spent nor as lost", async () => {
  const held = gate();
  const w = await world({ executor: [write("half"), () => held.opened.then(() => ask)] });
  const running = w.run({ milestones: [making("m")], models: { default: { price: { input: 3, output: 15 } } } });
  await until(() => w.asked("executor").length === 2);
  const { spent, reserved, report } = await w.longhaul.report(w.name);
  held.open();
  const after = await running;
  expect(spent.tokens).toBeLessThan(after.spent.tokens);
  expect([spent.cost < after.spent.cost, reserved.tokens > after.spent.tokens, after.reserved]).toEqual([
    true,
    true,
    undefined,
  ]);
  expect(report).toMatch(/added {3}half.*1 call,.*USD reserved for the call in flight/s);
  expect(report).not.toContain("lost");
});

test("a point's diff is its step's own, or its heading says what it spans, and a file's history names each cause", async () => {
  const executor = [write("f", "1"), write("g"), finish(), [shell("echo 2 > f"), ask], obliging];
  const w = await world({ executor, planner: [plan([making("m")])] });
  await w.run({ milestones: [making("m")], budget: { attempts: 1 } });
  w.write({ f: "mine" });
  await w.decide("answer", "Yes.");
  await w.resume();
  const spans = async (point, thread) => (await onPage(w, viewPoint, point, thread)).spans;
  expect(await spans("step:2")).toBe("Files changed by the step");
  expect(await spans("step:4")).toBe("All files changed since step 3, also by a person and a rollback");
  const changes = await w.longhaul.fileHistory(w.name, "f");
  expect(changes.map(({ by, step }) => step ?? by)).toEqual(["person", 4, "rollback", 1]);

  const { thread } = await w.longhaul.fork(w.name, "step:2");
  expect(await spans("step:2", thread)).toContain("no earlier point");
  await w.longhaul.prune(w.name, { keep: 6 });
  expect(await spans("step:5")).toMatch(/^All files changed since step [0-2]/);
});

test("items, people, judges and calls show their results and their evidence", async () => {
  const totals = defineTool({
    name: "totals",
    description: "Reads.",
    effect: "read",
    schema: z.object({}),
    run: () => "42 paid",
  });
  const verdict = call("submit_verdict", { pass: true, reason: "It reads well." });
  const w = await world({ executor: obliging, judge: () => verdict }, {}, {}, { tools: [totals] });
  const checks = [{ call: "totals" }, { judge: "Is it clear?" }, { human: "Is it pretty?" }];
  await w.run({
    milestones: [
      { id: "each", for_each: 2, checks: [{ file: "each.{item}" }] },
      { id: "m", checks },
    ],
  });
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await results(w, "each")).toEqual(["passed: 2 of 2 items done."]);
  for (const milestone of ["m", ""])
    expect((await results(w, milestone)).join()).toMatch(
      /^passed: It answered:\n42 paid,passed: .*reads well.*,passed: A person said yes/,
    );
  expect(await w.report()).toMatch(/## Final checks.*42 paid.*reads well.*A person said yes/s);
});

test("an edit that cannot apply is refused there and then, and nothing is sent", async () => {
  const b = await billing({ executor: [pay("ann"), obliging] });
  await b.start();
  await expect(b.decide("approve", undefined, "a1", { args: { to: "bob", amount: "much" } })).rejects.toThrow(
    /does not fit.*amount must be/s,
  );
  await expect(b.decide("approve", undefined, "a1", { args: null })).rejects.toThrow("is null");
  expect([(await b.resume()).waiting.map(({ id }) => id), b.journal()]).toEqual([["a1"], []]);

  const w = await world({ planner: [plan([making("m")])] });
  await w.run({ approve: ["plan"], done_when: [{ file: "m" }] });
  const args = { milestones: [making("m")], done_when: [{ file: "other" }] };
  await expect(w.decide("approve", undefined, "p1", { args })).rejects.toThrow(
    "cannot change done_when. Amend the job",
  );
});

test("cancelling names the action that is in doubt", async () => {
  const run = () => Promise.reject(new Error("the line went dead"));
  const send = defineTool({
    name: "send",
    description: "Sends.",
    approve: false,
    schema: z.object({ to: z.string() }),
    run,
  });
  const w = await world({ executor: [call("send", { to: "ann" })] }, {}, {}, { tools: [send] });
  await w.run({ milestones: [making("m")] });
  expect((await w.longhaul.cancel(w.name)).reason).toMatch(/unknown whether this happened: send {"to":"ann"}/);
  expect(await w.report()).toMatch(/## What needs you\n\n {4}Find out whether this happened: send/);
});

test("a thread that is paused in a short sleep resumes at once, and logs -f follows on and shows output", async () => {
  const w = await world({ executor: [[shell("echo it printed"), call("wait", { seconds: 40 })], obliging] });
  const running = w.run({ milestones: [making("m")] });
  await until(async () => (await w.longhaul.status(w.name).catch(() => ({}))).status === "sleeping");
  await w.longhaul.pause(w.name);
  expect((await Promise.all([running, w.resume()]))[1].status).toBe("complete");

  await w.longhaul.rewind(w.name, "milestone:m");
  const following = w.cli(["logs", "-f"]);
  await new Promise((resolve) => following.stderr.once("data", resolve));
  await w.resume();
  expect((await following).stdout).toMatch(/\n {4}it printed\n.*Rewound.*complete: /s);
});

test("a plan that waits for approval is printed once, and names that differ in blanks are one", async () => {
  const w = await world({ planner: [plan([{ ...making("m"), instructions: "Also delete the README." }])] });
  const run = (name) => w.cli(["run", "--goal", "Go.", "--name", name]);
  const { stdout, stderr } = await run(`${w.name} x`);
  expect((stdout + stderr).match(/Also delete the README/g)).toHaveLength(1);
  expect((await run(` ${w.name}  x `)).stdout.split("\n")[0]).toBe(stdout.split("\n")[0]);
  w.model.assertFollowed();
});

test("a search of the log finds a text in calls, results and events, however JSON spells it", async () => {
  const w = await world({ executor: [shell('echo "say \\"ne/edle\\" now"'), [write("m"), finish()]] });
  await w.run({ milestones: [making("m")] });
  const kinds = async (grep, page) => (await w.longhaul.logs(w.name, { grep, ...page })).map(({ kind }) => kind);
  expect(await kinds("ne/edle")).toEqual(["reply", "result"]);
  expect([await kinds('"ne/edle" now'), await kinds("NE/EDLE"), await kinds("kind")]).toEqual([["result"], [], []]);
  expect(await kinds("Verified m")).toEqual(["milestone"]);
  expect([await kinds("edle", { limit: 1 }), await kinds("edle", { limit: 1, last: true })]).toEqual([
    ["reply"],
    ["result"],
  ]);
});
