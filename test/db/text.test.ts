import { expect, test } from "vitest";
import { finish, making, obliging, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

test("NUL and a lone surrogate in the goal, the name, a result and a summary survive, and leave well formed", async () => {
  const odd = "a\0b\ud800c";
  const w = await world({
    executor: [[shell("printf 'x\\0y\\355\\240\\200'"), write("a", odd), finish(odd)], finish(), obliging],
    summarizer: () => odd,
  });
  const name = w.name + odd;
  const first = await w.run(
    { goal: odd, milestones: [making("a", { title: odd }), making("b")], budget: { steps: 2 } },
    { name },
  );
  const last = await w.longhaul.resume(name, { budget: { steps: 9 } });

  expect([first.status, last.status, last.goal]).toEqual(["halted", "complete", odd]);
  w.model.assertFollowed();
  expect(w.asked("executor").at(-1).text).toContain(odd.toWellFormed());
  expect(await w.longhaul.logs(name)).toContainEqual(
    expect.objectContaining({ text: expect.stringContaining("x\0y") }),
  );
  const { stdout } = await w.cli(["status", last.thread, "--json"]);
  expect(JSON.parse(stdout).goal).toBe(odd.toWellFormed());
});
