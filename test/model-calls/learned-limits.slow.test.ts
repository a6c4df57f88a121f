import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { finish, httpError, making, obliging, read, write } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";
import { world } from "../support/world.js";

const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const pages = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, noise(1500)]));
const oneLong = { milestones: [making("m")], budget: { milestone_steps: 500 } };
const reader = (steps) => (request) => (request.index < steps ? read(`p${request.index}`) : obliging(request));

test("a window smaller than configured is learned, and remembered across a resume", async () => {
  const w = await world({ window: 8000, executor: reader(30) }, pages(30));
  await w.run({ models: { default: { context_window: 200_000 } }, milestones: [making("m")], budget: { steps: 15 } });

  expect((await w.resume({ budget: { steps: 100 } })).status).toBe("complete");
  w.model.assertFollowed();
  expect((await w.logs("notice")).filter(({ text }) => text.includes("too long"))).toHaveLength(1);
});

test("an overflow that names no size shrinks the window until prompts fit", async () => {
  const executor = (request) =>
    request.text.length > 20_000 ? httpError(400, "prompt is too long") : reader(40)(request);
  const w = await world({ executor }, pages(40));

  expect((await w.run(oneLong)).status).toBe("complete");
  expect((await w.logs("compaction")).length).toBeGreaterThan(0);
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

test("a request that is larger than the limit for a minute is compacted, and not waited out", async () => {
  const message = "Request too large for m in organization o on tokens per min (TPM): Limit 8000, Requested 9000.";
  const executor = (request) => (request.text.length > 20_000 ? { error: 429, message } : reader(20)(request));
  const w = await hosted("openai", { executor }, { files: pages(20) });

  expect(await w.run(oneLong)).toMatchObject({ status: "complete", context: { limit: 4800 } });
  expect(await w.logs("compaction")).not.toEqual([]);
});

const milestones = [making("m")];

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
