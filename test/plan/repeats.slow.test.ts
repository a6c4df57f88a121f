import { expect, test } from "vitest";
import { making, obliging, shell } from "../support/calls.js";
import { world } from "../support/world.js";

test.for([
  ["a failing command whose output has timings is a loop", 'echo "1 failed in 0.$RANDOM s"; false', "needs_human"],
  ["waiting for something is not", "sleep 0.01; test -e ready", "complete"],
])("%s", async ([, command, status]) => {
  const w = await world({ executor: (request) => (request.index < 7 ? shell(command) : obliging(request)) });
  expect((await w.run({ milestones: [making("m")], budget: { attempts: 1, replans: 0 } })).status).toBe(status);
});
