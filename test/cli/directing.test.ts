import { expect, test } from "vitest";
import { billing, pay } from "../support/billing.js";
import { making, obliging, write } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { needs, until, world } from "../support/world.js";

const milestones = [making("m")];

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
