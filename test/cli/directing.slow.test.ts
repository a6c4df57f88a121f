import { expect, test } from "vitest";
import { billing, pay } from "../support/billing.js";
import { making, obliging, shell, write } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { gate, inPlace, needs, until, world } from "../support/world.js";

test("steering from another terminal is in the very next prompt, and a rewind to before it drops it", async () => {
  const steering = async () => (await w.cli(["steer", w.name, "Use", "tabs."])) && write("a");
  const w = await world({ executor: [write("first"), steering, obliging, obliging] });
  await w.run({ milestones });
  expect(w.asked("executor")[2].latest).toContain("The owner says: Use tabs.");
  expect((await w.cli(["steer", w.name, "Too late."])).exitCode).toBe(2);

  await w.longhaul.rewind(w.name, "step:1");
  await w.resume();
  expect(w.asked("executor")[3].text).not.toContain("Use tabs.");
});

test("kill -9 during an action ends its server too, and leaves it in doubt", async (context) => {
  needs(context, hasPs, "ps");
  const w = await billing({ executor: [pay("hang")] }, { pay: { approve: false } });
  const running = w.cli(w.runArgs(w.keys()));
  await until(() => w.journal().length === 1);
  running.kill("SIGKILL");
  await running;

  await until(async () => (await processesWith(w.journalFile)).length === 0);
  expect([(await w.resume()).waiting[0].kind, w.journal().length]).toEqual(["in_doubt", 1]);
});

const milestones = [making("m")];

test("a pause from another terminal keeps the reply in flight, and only resume lifts it", async () => {
  const pausing = async () => (await w.cli(["pause", w.name])) && write("a");
  const w = await world({ executor: [pausing, obliging] });
  const args = w.runArgs({ milestones });

  expect([(await w.cli(args)).exitCode, (await w.cli(args)).exitCode, w.has("a")]).toEqual([130, 130, false]);
  expect([(await w.cli(["resume", w.name])).exitCode, w.has("a")]).toEqual([0, true]);
  w.model.assertFollowed();
});

test.for([
  ["a long command", shell(`touch half; sleep 8${process.pid}`), (w) => w.has("half")],
  ["a long model call", () => gate().opened, (w) => w.model.requests.length > 0],
])("cancel from another terminal stops %s, with exit 6", async ([, reply, started], context) => {
  needs(context, hasPs, "ps");
  const w = await world({ executor: [reply] }).then(inPlace);
  const running = w.cli(w.runArgs({ milestones }));
  await until(() => started(w));

  expect((await w.cli(["cancel", w.name])).exitCode).toBe(0);
  expect((await running).exitCode).toBe(6);
  expect([w.has("half"), await processesWith(`sleep 8${process.pid}`)]).toEqual([false, []]);
});
