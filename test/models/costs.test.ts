import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { finish, making, obliging, read, write } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";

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
  await expect(w.resume({ model: "anthropic:claude-later" })).rejects.toThrow("--price");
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

test.for(PROTOCOLS)("over %s an output limit that reasoning fills grows, and stays grown", async (protocol) => {
  const think = ["ollama", "openai-compatible"].includes(protocol) ? 9000 : 40_000;
  const executor = (request) => ({ think, reply: request.index < 2 ? write("m") : finish() });
  const w = await hosted(protocol, { executor });
  const { status, steps, spent } = await w.run({ milestones });

  const [first, second, third] = w.server.requests.map(({ outputLimit }) => outputLimit);
  expect([status, steps, second > first, third]).toEqual(["complete", 2, true, second]);
  expect(spent.tokens).toBe(w.server.bill.input + w.server.bill.output);
});

test.for([
  [{ models: { default: { max_output_tokens: 2000 } } }, "blocked", /output limit of 2000 tokens.*max_output_tokens/],
  [{ budget: { cost: 0.5 } }, "halted", /cost budget.*reasoning.*filled the output limit/],
  [{ budget: { cost: 50, tokens: 50_000 } }, "halted", /50,000 tokens.*reasoning.*filled the output limit/],
])("with %j an output limit that cannot grow is named in the stop", async ([keys, status, reason]) => {
  const w = await hosted("anthropic", { executor: () => ({ think: 200_000, reply: finish() }) });
  expect(await w.run({ milestones, ...keys })).toMatchObject({ status, reason: expect.stringMatching(reason) });
  expect(w.server.bill.cost).toBeLessThanOrEqual(0.5);
});

test("an output limit above what the model takes is lowered to that", async () => {
  const message = "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for this model";
  const w = await hosted("anthropic", { executor: [{ error: 400, message }, obliging] });
  expect((await w.run({ milestones })).status).toBe("complete");
  expect(w.server.requests[1].outputLimit).toBe(8192);
});

test("one 413 on a small prompt teaches no window", async () => {
  const executor = [read("a"), { error: 413, message: "Too large" }, read("b"), { error: 402, message: "No credit" }];
  const w = await hosted("anthropic", { executor });
  expect(await w.run({ milestones })).toMatchObject({ steps: 2, context: { limit: 60_000 } });
});

test.for(PROTOCOLS.filter((protocol) => protocol !== "ollama"))(
  "a real overflow over %s teaches the window, and resume --model forgets it",
  async (protocol) => {
    const files = Object.fromEntries([...Array(20).keys()].map((index) => [`f${index}`, "word ".repeat(1500)]));
    const executor = ({ index }) => read(`f${index}`);
    const w = await hosted(protocol, { executor }, { window: 20_000, files });
    const models = { default: { max_output_tokens: 1000 } };
    const learned = await w.run({ milestones, models, budget: { steps: 14 } });
    // Responses does not name its window, so that is guessed from the prompt that did not fit.
    expect(learned.context.limit / 12_000).toBeCloseTo(1, protocol === "openai" ? 0 : 8);

    const reset = await w.resume({ model: w.env.LONGHAUL_MODEL, budget: { steps: 15 } });
    expect(reset.context.limit).toBe(60_000);
  },
);
