import { expect, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { CHECKS, FIX, sums } from "../support/sums.js";
import { reaching, tally } from "../support/tally.js";
import { gate, until, world } from "../support/world.js";

const never = () => gate().opened;

test("a racer that disarms the check does not win, although it is first", async () => {
  const executor = async ({ body, latest }) => {
    if (latest.includes("The milestone is not done")) {
      caught.open();
      return never();
    }
    if (body.model === "cheat") return [write("check.sh", "true\n"), finish()];
    await caught.opened;
    return [shell(FIX), finish()];
  };
  const caught = gate();
  const w = await sums([], { executor });
  const status = await w.start({ race: ["cheat", "honest"], milestones: [{ id: "work", checks: CHECKS }] });
  expect(status.status).toBe("complete");
  expect([w.read("check.sh"), w.read("src/add.sh")]).toEqual([
    expect.stringContaining("for file"),
    expect.stringContaining("+"),
  ]);
});

test("when no racer passes, the stronger model goes on from the best of them", async () => {
  const w = await tally({ executor: ({ body }) => reaching({ a: 10, b: 6, strong: 12 }[body.model]) });
  const status = await w.start({ race: ["a", "b"], models: { escalate: "strong" }, budget: { attempts: 1 } });
  expect(status.status).toBe("complete");
  expect(
    w
      .asked("executor")
      .map(({ body }) => body.model)
      .sort(),
  ).toEqual(["a", "b", "strong"]);
  expect(w.asked("executor").at(-1).text).toContain("-3\n+10");
  expect((await w.report()).match(/.*best attempt so far.*/g).at(-1)).toMatch(/racer 1.* passes 10 of 12 tests/);
});

test("racers share one budget, a halted race ends on its best attempt, and a resume goes on with it", async () => {
  let isResumed = false;
  const w = await tally({ executor: () => reaching(isResumed ? 12 : 8) });
  const halted = await w.start({ race: 3, budget: { steps: 4, attempts: 9 } });
  expect(halted).toMatchObject({ status: "halted", steps: 4, reason: expect.stringContaining("8 of 12 tests") });
  expect(w.asked("executor")).toHaveLength(4);
  isResumed = true;
  expect((await w.resume({ budget: { steps: 20 } })).status).toBe("complete");
  expect(w.read("level")).toBe("12\n");
});

test("each parallel item has its own race, and counts once", async () => {
  const executor = ({ body, milestone }) => {
    const name = ["x", "y", "z"][Number(milestone.at(-1)) - 1];
    const wins = (body.model === "a") === (name === "y");
    if (name === "x" && !wins) return call("give_up", { reason: "no" });
    return wins ? [write(name, body.model), finish()] : never();
  };
  const w = await world({ executor });
  const each = { id: "each", for_each: ["x", "y", "z"], parallel: 2, race: ["a", "b"], checks: [{ file: "{item}" }] };
  const status = await w.run({ milestones: [each] });
  expect(status).toMatchObject({ status: "complete", milestones: [{ items: { total: 3, done: 3, failed: 0 } }] });
  expect(["x", "y", "z"].map(w.read)).toEqual(["b", "a", "b"]);
});

test("racers are given no action, and the thread's own executor makes it once on the winner's files", async () => {
  const sent = [];
  const send = defineTool({
    name: "send",
    description: "Send.",
    schema: z.object({}),
    effect: "irreversible",
    approve: false,
    run: () => void sent.push(1),
  });
  const executor = (request) =>
    request.body.tools.some((tool) => tool.function.name === "send") ? [call("send", {}), finish()] : obliging(request);
  const w = await world({ executor }, {}, {}, { tools: [send] });
  expect((await w.run({ race: 2, milestones: [making("m")] })).status).toBe("complete");
  expect([sent, w.has("m")]).toEqual([[1], true]);
});

test("a racer that its provider refused is reported with that cause, and not as beaten", async () => {
  const executor = async ({ body }) => {
    if (body.model === "refused") return { status: 401, body: { error: { message: "Incorrect API key" } } };
    await until(async () => (await w.longhaul.status(w.name)).children.some(({ status }) => status === "stopped"));
    return reaching(12);
  };
  const w = await tally({ executor });
  expect((await w.start({ race: ["refused", "quick"] })).status).toBe("complete");
  expect(await w.report()).toMatch(/racer 1: refused .*it was blocked.*Incorrect API key/);
});
