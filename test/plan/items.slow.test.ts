import { expect, test } from "vitest";
import { finish, giveUp, write } from "../support/calls.js";
import { doing, each, itemOf } from "../support/items.js";
import { inPlace, world } from "../support/world.js";

test("one of 40 items cannot be done: the other 39 are kept, the report names it, and the job is not complete", async () => {
  let mended = false;
  const executor = (request) => (itemOf(request) === "17" && !mended ? [write("litter"), finish()] : doing(request));
  const w = await world({ executor }).then(inPlace);
  const status = await w.run({ milestones: [each({ count: 40 })], done_when: [{ file: "out/1" }] });

  expect(status).toMatchObject({ status: "needs_human", steps: 42, waiting: [{ kind: "stuck" }] });
  expect(status.milestones[0].items).toEqual({ total: 40, done: 39, failed: 1 });
  expect([w.has("out/16"), w.has("out/40"), w.has("litter")]).toEqual([true, true, false]);
  expect(await w.report()).toMatch(/39 of 40 items done\. Not done: 17 \(the check file `out\/17` failed/);

  mended = true;
  await w.decide("answer", "Write the file.");
  expect(await w.resume()).toMatchObject({
    status: "complete",
    steps: 43,
    milestones: [{ id: "all", status: "done" }],
  });
});

test("twenty failures in a row stop the round, and help takes it up without losing an item", async () => {
  const w = await world({ executor: (request) => (request.index < 20 ? giveUp("No access.") : doing(request)) });
  expect(await w.run({ milestones: [each(22)] })).toMatchObject({ status: "needs_human", steps: 20 });
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "complete", steps: 42 });
});

test("100,000 items keep state and prompts as small as three do, and a rewind finds its place in the list", async () => {
  const sizes = [];
  for (const count of [9, 100_000]) {
    const w = await world({ executor: doing });
    await w.run({ milestones: [each({ count })], budget: { steps: 6 } });
    const { state } = await w.longhaul.show(w.name, "step:6");
    sizes.push(JSON.stringify(state).length + w.asked("executor").at(-1).text.length);

    await w.longhaul.rewind(w.name, "milestone:all.2");
    await w.resume({ budget: { steps: 7 } });
    expect([itemOf(w.asked("executor").at(-1)), w.has("out/4")]).toEqual(["3", false]);
  }
  expect(sizes[1] - sizes[0]).toBeLessThan(40);
});
