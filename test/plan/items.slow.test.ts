import { expect, test } from "vitest";
import { finish, giveUp, read, shell, write } from "../support/calls.js";
import { doing, each, itemOf } from "../support/items.js";
import { inPlace, world } from "../support/world.js";

test("items come from a glob in their natural order, stay text in commands, and each has a fresh context", async () => {
  const names = ["a 2.txt", "a 10.txt", "b $(touch pwned);'.txt"];
  const executor = (request) =>
    request.body.messages.length === 2 ? read(itemOf(request)) : [write(`${itemOf(request)}.ok`), finish()];
  const w = await world(
    { executor },
    Object.fromEntries(names.map((name, index) => [`in/${name}`, `content ${index}`])),
  );
  const checks = [{ run: "ls {item}.ok", matches: "^{item}" }];

  expect((await w.run({ milestones: [each("in/*.txt", { checks })] })).status).toBe("complete");
  expect([...new Set(w.asked("executor").map(itemOf))]).toEqual(names.map((name) => `in/${name}`));
  expect(
    w
      .asked("executor")
      .at(-1)
      .text.match(/content \d/g),
  ).toEqual(["content 2"]);
  expect([w.has("pwned"), w.asked("summarizer")]).toEqual([false, []]);
});

test("a glob that matches nothing does not pass, and an item that a later one destroys is caught at the end", async () => {
  const executor = (request) => (itemOf(request) === "b" ? [shell("rm out/a"), ...doing(request)] : doing(request));
  const w = await world({ executor });
  const job = { milestones: [each("?")], budget: { replans: 0 } };
  expect(await w.run(job)).toMatchObject({
    status: "needs_human",
    reason: expect.stringContaining("no file matches ?"),
  });

  w.write({ a: "", b: "" });
  await w.decide("approve");
  expect((await w.resume()).reason).toMatch(/final checks.*out\/a/);
});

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
