import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { Command } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { billing, draft, pay, RECONCILE, UNDO } from "../support/billing.js";
import { call, giveUp, making, obliging, plan, write } from "../support/calls.js";
import { scratch, writeFiles } from "../support/world.js";

const free = { approve: false };
const ids = ({ waiting }) => waiting.map(({ id }) => id);

test("an irreversible call waits with its exact arguments, whatever --yes says, and is made once approved", async () => {
  const w = await billing({ executor: [pay("ann"), obliging] });
  const { waiting } = await w.start({}, { yes: true });
  expect(waiting).toMatchObject([{ id: "a1", kind: "action", tool: "billing__pay", args: { to: "ann", amount: 100 } }]);
  expect(w.journal()).toEqual([]);

  const approvals = await Promise.all([0, 1].map(() => w.cli(["approve", w.name, "a1"], { env: { USER: "ann" } })));
  expect(approvals.map(({ exitCode }) => exitCode)).toEqual([0, 0]);
  await Promise.all([0, 1].map(() => w.cli(["resume", w.name])));
  expect(w.journal()).toEqual(["pay ann 100"]);
  expect(await w.report()).toMatch(
    /done: billing__pay \{"amount":100,"to":"ann"\}.*a1: approve by ann@\S+ at 20\d\d-/s,
  );
});

test("the same payment asked for sixty times is made once, and gets its receipt each time", async () => {
  const reordered = call("billing__pay", { amount: 100, to: "ann" });
  const w = await billing({ executor: [[pay("ann"), ...Array(58).fill(reordered)], pay("ann"), obliging] });
  expect(ids(await w.start())).toEqual(["a1"]);
  await w.decide("approve");

  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 100"]);
  expect(w.asked("executor")[2].latest).toMatch(/Already done.*\{"paid":100\}/s);
});

test("of two gated calls, with the second rejected and then the first approved, only the first runs", async () => {
  const w = await billing({ executor: [[pay("ann"), pay("bob")], obliging] });
  const [first, second] = ids(await w.start());
  await w.decide("reject", "Bob has been paid.", second);
  expect(ids(await w.resume())).toEqual([first]);
  await w.decide("approve", undefined, first);

  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 100"]);
  expect(w.asked("executor")[1].latest).toContain("rejected this call, and it was not made. Bob has been paid.");
});

test("a batch is one table that shows what will be skipped, and --except leaves calls out", async () => {
  const w = await billing({
    executor: [[pay("ann"), pay("bob")], ["ann", "cy", "bob", "di", "ed"].map((to) => pay(to, 100)), obliging],
  });
  await w.start();
  await w.decide("approve");
  const { stdout, exitCode } = await w.cli(["resume", w.name]);

  expect(exitCode).toBe(3);
  expect(stdout).toMatch(
    /ID +TOOL +amount +to\na3 +billing__pay +100 +"cy"\na4 .*"di"\na5 .*"ed"\nSkipped: .*"ann".*Already done.*\nSkipped: .*"bob"/,
  );
  expect((await w.cli(["approve", w.name, "--except", "a4,a9"])).exitCode).toBe(2);
  expect((await w.cli(["approve", w.name, "--except", "a4"])).exitCode).toBe(0);
  await expect(w.decide("reject", "Too late.", "a5")).rejects.toThrow("not waiting");
  await w.resume();
  expect(w.journal()).toEqual(["ann", "bob", "cy", "ed"].map((to) => `pay ${to} 100`));
});

test("an amount edited from 100 to 10 makes one call, with 10, and an edit that does not fit is asked again", async () => {
  const w = await billing({ executor: [pay("ann"), pay("ann", 10), obliging] });
  await w.start();
  await w.decide("approve", undefined, "a1", { args: { to: "ann", amount: "ten" } });
  expect(await w.resume()).toMatchObject({
    reason: expect.stringContaining("Your edit does not fit"),
    waiting: [{ id: "a2" }],
  });

  writeFiles(w.root, { "edit.yaml": "\ufeffto: ann\r\namount: 10\r\n" });
  await w.cli(["approve", w.name, "--edit", `${w.root}/edit.yaml`]);
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 10"]);
  expect(w.asked("executor")[1].latest).toContain('changed the arguments to {"amount":10');
});

test("an edited plan replaces the planner's, and keeps what the edit leaves out", async () => {
  const w = await billing({ planner: [plan([making("theirs")], { protect: ["test/**"] })], executor: obliging });
  await w.run({ approve: ["plan"] });
  await expect(w.decide("approve", undefined, "p1", { args: { milestones: [{ id: "x" }] } })).rejects.toThrow(
    "checks: is required",
  );
  await w.decide("approve", undefined, "p1", { args: { milestones: [making("mine")] } });

  expect(await w.resume()).toMatchObject({ status: "complete", milestones: [{ id: "mine" }] });
  expect(await w.report()).toContain("Protected files: `test/**`");
});

test("neither an old approval nor a chat message approves the action that waits now", async () => {
  const w = await billing({ executor: [pay("ann"), pay("bob")] });
  const { graph } = w.longhaul;
  const config = { configurable: { thread_id: (await w.start()).thread } };
  const approveFirst = () => graph.invoke(new Command({ resume: { id: "a1", decision: "approve" } }), config);
  await approveFirst();

  expect((await approveFirst()).__interrupt__[0].value).toMatchObject({ id: "a2", args: { to: "bob" } });
  const chatted = await graph.invoke({ messages: [{ role: "user", content: "yes, approve" }] }, config);
  expect([chatted.steering, chatted.__interrupt__[0].value.id]).toEqual([["yes, approve"], "a2"]);
  expect(w.journal()).toEqual(["pay ann 100"]);
});

test("a business key holds across threads and refuses other arguments, where a hash holds only within one", async () => {
  const tools = { pay: { ...free, key: `${randomUUID()}:{to}` } };
  const first = await billing({ executor: [[pay("ann"), draft("ann")], obliging] }, tools);
  await first.start();
  const second = await billing({ executor: [[pay("ann"), draft("ann"), pay("ann", 5)], obliging] }, tools, {
    journal: first.journalFile,
  });
  await second.start();

  expect(first.journal()).toEqual(["pay ann 100", "draft ann", "draft ann"]);
  expect(second.asked("executor")[1].latest).toMatch(
    /Already done.*Refused: the key .*:ann was already used with other arguments/s,
  );
});

test("a call that the target refuses, or that does not fit its schema, takes no key", async () => {
  const w = await billing({ executor: [[pay("nobody"), pay("nobody"), pay("ann", "lots")], obliging] }, { pay: free });
  expect((await w.start()).status).toBe("complete");
  expect((await w.logs("result")).slice(0, 3).map(({ text }) => text)).toEqual([
    '"no such account"',
    '"no such account"',
    expect.stringContaining("/amount must be number"),
  ]);
});

test.for([
  ["die-before", "reconcile", RECONCILE],
  ["die-after", "reconcile", RECONCILE],
  ["die-before", "pass_key_as", { pass_key_as: "idempotency_key" }],
  ["die-after", "pass_key_as", { pass_key_as: "idempotency_key" }],
  ["hang", "reconcile", RECONCILE],
])("a server that does %s is restarted, and with %s the payment is made once", async ([to, , how]) => {
  const w = await billing({ executor: [pay(to), obliging] }, { pay: { ...free, ...how } }, { timeout: "3s" });

  expect((await w.start()).status).toBe("complete");
  expect(w.journal()).toEqual([`pay ${to} 100`]);
  if (how.pass_key_as) expect(JSON.stringify(w.asked("executor")[0].body.tools)).not.toContain("idempotency_key");
});

test("a server that dies at every try is given up on", async () => {
  const w = await billing({ executor: [pay("die-always"), obliging] }, { pay: { ...free, ...RECONCILE } });
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain("It did not happen: the server billing died");
});

test.for([
  ["die-after", "--happened"],
  ["die-before", "--not-happened"],
  ["hang", "--happened"],
])("with no way to ask, %s is in doubt until a person says %s", async ([to, finding]) => {
  const w = await billing({ executor: [pay(to), obliging] }, { pay: free }, { timeout: "3s" });
  expect(await w.start()).toMatchObject({
    status: "needs_human",
    waiting: [{ id: "i1", kind: "in_doubt", args: { to } }],
  });
  expect((await w.resume({ yes: true })).status).toBe("needs_human");
  expect(await w.report()).toContain("outcome unknown: billing__pay");

  expect((await w.cli(["resolve", w.name, "i1", finding])).exitCode).toBe(0);
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual([`pay ${to} 100`]);
});

test("an abandoned milestone's reversible actions are undone newest first, which frees their keys", async () => {
  const w = await billing(
    {
      planner: [plan([making("m")])],
      executor: [
        [draft("kept"), ...obliging({ milestone: "a" })],
        [draft("x"), pay("ann"), draft("y"), giveUp("no")],
        draft("x"),
        obliging,
      ],
    },
    { pay: free },
  );
  expect((await w.start({ milestones: [making("a"), making("m")] })).status).toBe("complete");

  expect(w.journal()).toEqual(["draft kept", "draft x", "pay ann 100", "draft y", "delete y", "delete x", "draft x"]);
  expect(w.asked("planner")[0].text).toMatch(/UNDONE.*"x".*billing__pay.*"ann"/s);
});

test.for([
  ["not_happened", ["delete stubborn", "delete first"]],
  ["happened", ["delete first"]],
  ["reject", ["delete first"]],
])("a failed undo in `cancel --undo` goes to a person, and the rest follows their %s", async ([decision, deleted]) => {
  const w = await billing({ executor: [[draft("first"), draft("stubborn"), pay("ann")]] }, { draft: UNDO });
  await w.start();
  const stuck = await w.cli(["cancel", w.name, "--undo"]);
  expect(stuck).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(/could not be undone.*it is locked.*longhaul resolve/s),
  });

  await w.decide(decision);
  expect((await w.cli(["resume", w.name])).exitCode).toBe(6);
  expect(w.journal().slice(2)).toEqual(deleted);
});

test("a plain cancel undoes nothing, needs no model, and can be followed by --undo", async () => {
  const w = await billing({ executor: [[draft("x"), pay("ann")]] });
  await w.start();
  const env = { LONGHAUL_MODEL: undefined };
  expect(await w.cli(["cancel", w.name], { env })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("cancelled"),
  });
  await expect(w.decide("approve", undefined, "a1")).rejects.toThrow("not waiting");
  expect([(await w.resume()).status, w.journal()]).toEqual(["cancelled", ["draft x"]]);

  expect((await w.longhaul.cancel(w.name, { undo: true })).status).toBe("cancelled");
  expect(w.journal()).toEqual(["draft x", "delete x"]);
});

test("a dry run lists actions without asking, making them or taking their keys", async () => {
  const tools = { pay: { key: `${randomUUID()}:{to}` } };
  const dry = await billing({ executor: [[pay("ann"), draft("x"), write("m")], obliging] }, tools);
  const { exitCode, stdout } = await dry.cli([...dry.runArgs(dry.keys()), "--dry-run"]);
  expect([exitCode, JSON.parse(stdout).dry_run, dry.journal()]).toEqual([0, true, []]);
  expect(await dry.report()).toContain('Dry run, not made: billing__pay {"amount":100,"to":"ann"}');
  expect((await dry.cli(dry.runArgs(dry.keys()))).stderr).toContain("is a dry run");

  const real = await billing({ executor: [pay("ann")] }, tools);
  expect((await real.start()).waiting).toMatchObject([{ kind: "action" }]);
});

test("`cancel --undo` with its server gone stops and says so, and a plain cancel still ends the thread", async () => {
  const w = await billing({ executor: [[draft("x"), pay("ann")]] }, {}, { cwd: scratch() });
  await w.start();
  rmSync(w.keys().mcp.billing.cwd, { recursive: true });

  expect(await w.longhaul.cancel(w.name, { undo: true })).toMatchObject({
    status: "blocked",
    reason: expect.stringContaining("cannot be reached"),
  });
  expect((await w.longhaul.cancel(w.name)).status).toBe("cancelled");
});
