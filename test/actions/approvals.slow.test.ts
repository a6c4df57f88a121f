import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { billing, draft, pay } from "../support/billing.js";
import { obliging, write } from "../support/calls.js";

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
