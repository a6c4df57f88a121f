import { expect, test } from "vitest";
import { postSteering } from "../../src/db/inbox.js";
import { defineCheck } from "../../src/index.js";
import { finish, making, obliging, plan, write } from "../support/calls.js";
import { database, world } from "../support/world.js";

const NOTE = "Also write a changelog.";
const heeding = (request) =>
  request.text.includes(NOTE) ? [write("changelog"), ...obliging(request)] : obliging(request);

test.for([
  ["a milestone's", (check) => ({ milestones: [{ id: "m", checks: [{ file: "m" }, check] }] })],
  ["the final", (check) => ({ milestones: [making("m")], done_when: [check] })],
  [
    "a list's final",
    (check) => ({ milestones: [{ id: "m", for_each: 1, checks: [{ file: "m.1" }] }], done_when: [check] }),
  ],
])("a note that comes during %s checks is read before the job completes", async ([, jobWith]) => {
  let sent = false;
  const sending = defineCheck({
    name: "sending",
    async run() {
      if (!sent && w.asked("executor").length > 0) sent = Boolean(await w.longhaul.steer(w.name, NOTE));
      return { pass: true };
    },
  });
  const w = await world({ executor: heeding, planner: [plan([making("more")])] }, {}, {}, { checks: [sending] });
  expect((await w.run(jobWith({ use: "sending" }))).status).toBe("complete");
  expect([w.has("changelog"), await w.logs("setback")]).toEqual([true, []]);
});

test("a rewind does not drop a note that no model has read", async () => {
  const w = await world({ executor: [write("a"), write("b"), heeding] });
  await w.run({ milestones: [making("m")], budget: { steps: 2 } });
  await w.longhaul.steer(w.name, NOTE);
  // Each of these takes the note into state, and halts before the model is called.
  await w.resume();
  await w.resume();
  await w.longhaul.rewind(w.name, "step:1");
  expect([(await w.resume({ budget: { steps: 3 } })).status, w.has("changelog")]).toEqual(["complete", true]);
});

test("a note after a rewind to the last milestone is read, and so is one that crosses the completion", async () => {
  const w = await world({ executor: [obliging, heeding, finish()] });
  const { thread } = await w.run({ milestones: [making("m")] });
  await w.longhaul.rewind(w.name, "milestone:m");
  await w.longhaul.steer(w.name, NOTE);
  expect([(await w.resume()).status, w.has("changelog")]).toEqual(["complete", true]);

  await postSteering(database().query, thread, "One more thing.");
  expect(await w.longhaul.status(thread)).toMatchObject({
    status: "paused",
    reason: expect.stringContaining("Your note"),
  });
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")[2].latest).toContain("One more thing.");
});
