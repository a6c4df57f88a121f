import { expect, test } from "vitest";
import { making, obliging, rawCall, rawReply, shell } from "../support/calls.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

test.for(["time", "deadline"])("the %s cuts a running command off and puts its files back", async (key) => {
  const w = await world({ executor: [shell("touch half; sleep 600")] });
  const budget = key === "time" ? { time: "4s" } : { deadline: new Date(Date.now() + 4000) };
  const status = await w.run({ milestones, budget });

  expect(status).toMatchObject({ status: "halted", reason: expect.stringContaining(key) });
  expect(w.has("half")).toBe(false);
});

test("cost follows the provider's usage, with cached input at its own price and hidden reasoning counted", async () => {
  const usage = {
    prompt_tokens: 1000,
    completion_tokens: 10,
    total_tokens: 1100,
    prompt_tokens_details: { cached_tokens: 600 },
  };
  const w = await world(
    { executor: [rawReply({ tool_calls: [rawCall("", "finish_milestone", "")] }, "stop", usage)] },
    { m: "" },
  );
  const { spent } = await w.run({ milestones, models: { default: { price: { input: 3, cached: 0.3, output: 15 } } } });

  expect(spent.tokens).toBe(1100);
  expect(spent.cost).toBeCloseTo((400 * 3 + 600 * 0.3 + 100 * 15) / 1e6, 10);
});

test("a cost budget on a model with no known price is refused, and without one its cost is unknown, not zero", async () => {
  const w = await world({ executor: obliging });
  await expect(w.run({ milestones, budget: { cost: 5 } })).rejects.toThrow("is not known");
  expect(w.model.requests).toEqual([]);
  expect((await w.run({ milestones })).spent.cost).toBeNull();
});
