import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { making, write } from "../support/calls.js";
import { hosted } from "../support/hosted.js";

const milestones = [making("m")];
const endless = ({ index }) => write(`f${index}`, randomBytes(2000).toString("hex"));

test.for([
  ["cache writes at Anthropic", "anthropic", {}],
  ["cache writes at OpenAI", "openai", { price: { input: 2, cached: 0.2, cache_write: 2.5, output: 12 } }],
  ["Gemini's reasoning", "google", { price: { input: 0.75, cached: 0.075, cache_write: 0, output: 3.75 } }],
  [
    "a gateway's fee and its upstream cost",
    "openai-compatible",
    { gateway: "byok", model: "gpt-4o", price: { input: 5, cached: 5, cache_write: 5, output: 20 } },
  ],
])("with %s, the count equals the bill and stays within the budget", async ([, protocol, options]) => {
  const w = await hosted(protocol, { executor: endless }, options);
  const cost = protocol === "google" ? 0.06 : 0.15;
  const { status, spent } = await w.run({ milestones, budget: { cost } });

  expect([status, spent.cost]).toEqual(["halted", expect.closeTo(w.server.bill.cost, 8)]);
  expect(spent.cost).toBeLessThanOrEqual(cost);
  expect(spent.cost).toBeGreaterThan(cost / 3);
});
