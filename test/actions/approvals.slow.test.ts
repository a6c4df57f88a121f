import { randomUUID } from "node:crypto";
import { Command } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { billing, draft, pay } from "../support/billing.js";
import { obliging, write } from "../support/calls.js";
import { writeFiles } from "../support/world.js";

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

test("an amount edited from 100 to 10 makes one call, with 10, and an edit that does not fit is asked again", async () => {
  const w = await billing({ executor: [pay("ann"), pay("ann", 10), obliging] });
  const { thread } = await w.start();
  // `decide` would refuse it. Whoever drives the graph can still send it.
  const resume = { id: "a1", decision: "approve", args: { to: "ann", amount: "ten" } };
  await w.longhaul.graph.invoke(new Command({ resume }), { configurable: { thread_id: thread } });
  expect(await w.resume()).toMatchObject({
    reason: expect.stringContaining("Your edit does not fit"),
    waiting: [{ id: "a2", warning: expect.stringContaining("Your edit does not fit") }],
  });

  writeFiles(w.root, { "edit.yaml": "\ufeffto: ann\r\namount: 10\r\n" });
  await w.cli(["approve", w.name, "--edit", `${w.root}/edit.yaml`]);
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 10"]);
  expect(w.asked("executor")[1].latest).toContain('changed the arguments to {"amount":10');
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
