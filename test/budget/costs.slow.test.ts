import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { making, obliging, read, write } from "../support/calls.js";
import { hosted } from "../support/hosted.js";

const endless = ({ index }) => write(`f${index}`, randomBytes(2000).toString("hex"));

test.for([
  ["cache writes at Anthropic", "anthropic", {}],
  ["cache writes at OpenAI", "openai", { price: { input: 2, cached: 0.2, cache_write: 2.5, output: 12 } }],
  // The catalogue changes some prices on set dates. This model has only one.
  [
    "Gemini's reasoning",
    "google",
    { model: "gemini-3.5-flash", price: { input: 1.5, cached: 0.15, cache_write: 0, output: 9 } },
  ],
  [
    "a gateway's fee and its upstream cost",
    "openai-compatible",
    { gateway: "byok", model: "gpt-4o", price: { input: 5, cached: 5, cache_write: 5, output: 20 } },
  ],
])("with %s, the count equals the bill and stays within the budget", async ([, protocol, options]) => {
  const w = await hosted(protocol, { executor: endless }, options);
  const cost = 0.15;
  const { status, spent } = await w.run({ milestones, budget: { cost } });

  expect([status, spent.cost]).toEqual(["halted", expect.closeTo(w.server.bill.cost, 8)]);
  expect(spent.cost).toBeLessThanOrEqual(cost);
  expect(spent.cost).toBeGreaterThan(cost / 3);
});

const milestones = [making("m")];

test("a model that the catalogue lacks names --price, and the price given stays with that model", async () => {
  const price = { input: 3, cached: 0.3, cache_write: 3.75, output: 15 };
  const executor = [read("a"), read("b"), { error: 402, message: "No credit" }];
  const w = await hosted("anthropic", { executor }, { model: "claude-next", price });
  const args = [...w.runArgs({ milestones }), "--budget", "cost=5"];
  expect(await w.cli(args)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--price input=") });
  expect(await w.cli([...args, "--price", "input=3"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("output"),
  });

  const { stdout } = await w.cli([...args, "--price", "input=3, cached=0.3,output=15"]);
  expect(JSON.parse(stdout).spent.cost).toBeCloseTo(w.server.bill.cost, 8);
  await expect(w.resume({ model: "anthropic:claude-later" })).rejects.toThrow("models.default.price");
});

test.for([
  [8192, 8192],
  [131_072, 32_768],
])("a local model that was trained for %i tokens is free, and runs with %i", async ([window, expected]) => {
  const executor = (request) => (request.index < 12 ? read(`f${request.index}`) : obliging(request));
  const files = Object.fromEntries([...Array(12).keys()].map((index) => [`f${index}`, "word ".repeat(600)]));
  const w = await hosted("ollama", { executor }, { window, files, env: { LONGHAUL_MODEL: "deepseek-r1:8b" } });
  const status = await w.run({ milestones, budget: { cost: 0 } });

  expect(status).toMatchObject({ status: "complete", spent: { cost: 0 } });
  expect(new Set(w.server.requests.map(({ body }) => body.options.num_ctx))).toEqual(new Set([expected]));
});
