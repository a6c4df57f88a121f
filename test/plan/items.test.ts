import { expect, test } from "vitest";
import { finish, read, shell, write } from "../support/calls.js";
import { doing, each, itemOf } from "../support/items.js";
import { world } from "../support/world.js";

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
