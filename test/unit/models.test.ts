import { expect, test } from "vitest";
import { promptOf } from "../../src/context/messages.js";
import { parseJob } from "../../src/job/parse.js";
import { readChunks } from "../../src/models/adapters/completions-reply.js";
import { addressedTo } from "../../src/models/authorship.js";
import { classify } from "../../src/models/failures.js";
import { plainMessages } from "../../src/models/plain-messages.js";
import { rememberedFrom, workerEnvironment } from "../../src/models/remembered.js";
import { resolveModel } from "../../src/models/resolve.js";

test.for([
  [429, { message: "Slow down" }, {}, { kind: "transient" }],
  [429, { message: "Slow down" }, { "retry-after": "7" }, { kind: "transient", waitMs: 7000 }],
  [429, { message: "Quota exceeded. Please retry in 2.5s." }, {}, { kind: "transient", waitMs: 2500 }],
  [503, "<html>down</html>", { "retry-after": "Wed, 01 Jan 2020 00:00:00 GMT" }, { kind: "transient", waitMs: 0 }],
  [429, { message: "Check your plan", code: "insufficient_quota" }, {}, { kind: "refused" }],
  [400, { message: "Your credit balance is too low" }, {}, { kind: "refused" }],
  [402, { message: "Insufficient credits" }, {}, { kind: "refused" }],
  [402, { message: "Insufficient credits" }, { "retry-after": "1" }, { kind: "transient", waitMs: 1000 }],
  [401, { message: "Bad key" }, {}, { kind: "refused", message: "HTTP 401: Bad key" }],
  [400, { message: "This model's maximum context length is 8192 tokens" }, {}, { kind: "overflow", window: 8192 }],
  [400, { message: "prompt is too long: 210000 tokens > 200000 maximum" }, {}, { kind: "overflow", window: 200_000 }],
  [
    400,
    { message: "The count (9) exceeds the maximum number of tokens allowed (1048576)" },
    {},
    { kind: "overflow", window: 1_048_576 },
  ],
  [
    400,
    { message: "the request exceeds the available context size", n_ctx: 4096 },
    {},
    { kind: "overflow", window: 4096 },
  ],
])("HTTP %i with %j is classified", ([status, body, headers, expected]) => {
  expect(classify(status, body, new Headers(headers))).toMatchObject(expected);
});

const perMillion = (model) => model.price?.({ input: 1000, cached: 0, output: 0 }) * 1000;

test("a role with another model takes that model's own price and window, and the default's endpoint", () => {
  const own = {
    model: "big",
    base_url: "http://127.0.0.1:1/v1",
    context_window: 500_000,
    price: { input: 50, output: 50 },
  };
  const job = parseJob({
    goal: "g",
    models: { default: own, summarizer: { model: "gpt-4o" }, planner: { max_output_tokens: 9 } },
  });
  const [summarizer, planner] = ["summarizer", "planner"].map((role) => resolveModel(role, job, {}, { env: {} }));

  expect([summarizer.baseUrl, summarizer.window, perMillion(summarizer)]).toEqual([own.base_url, 128_000, 2.5]);
  expect([planner.name, planner.window, perMillion(planner), planner.maxOutputTokens]).toEqual(["big", 500_000, 50, 9]);
});

test("the catalogue's dollar prices are not passed off as another currency", () => {
  const job = parseJob({ goal: "g", budget: { cost: 5, currency: "EUR" } });
  expect(() => resolveModel("executor", job, {}, { env: { LONGHAUL_MODEL: "gpt-4o" } })).toThrow("in EUR is not known");
});

test.for([
  [413, "Request Entity Too Large", { kind: "too_large" }],
  [400, { message: "API key not valid. Please pass a valid API key." }, { kind: "refused", cause: "key" }],
  [404, "model 'x' not found", { kind: "refused", cause: "model" }],
  [403, { message: "Your input was flagged for violence" }, { kind: "rejected" }],
  [400, { message: "messages.3.content.0: Invalid `signature` in `thinking` block" }, { kind: "rejected" }],
  [400, { message: "Unsupported parameter: 'seed'" }, { kind: "refused", cause: "setting" }],
  [400, { message: "max_tokens: 32000 > 8192, which is the maximum allowed" }, { outputCap: 8192 }],
  [429, { message: "Quota", details: [{ retryDelay: "12s" }] }, { kind: "transient", waitMs: 12_000 }],
])("HTTP %i with %j is told apart from its neighbours", ([status, body, expected]) => {
  expect(classify(status, body)).toMatchObject(expected);
});

const KEYS = { OPENAI_API_KEY: "o", ANTHROPIC_API_KEY: "a", GEMINI_API_KEY: "g", MINE: "m" };
const GATEWAY = "https://gateway.example/v1";
const [OPENAI, ANTHROPIC] = ["https://api.openai.com/v1", "https://api.anthropic.com"];
const [GOOGLE, OLLAMA] = ["https://generativelanguage.googleapis.com", "http://127.0.0.1:11434"];
const AZURE = "https://mine.openai.azure.com/openai/v1";
const behindGateway = { model: "any", base_url: GATEWAY, api_key_env: "MINE" };

test.for([
  ["gpt-6-sol", {}, {}, `openai gpt-6-sol ${OPENAI} o`],
  ["claude-sonnet-5-5", {}, {}, `anthropic claude-sonnet-5-5 ${ANTHROPIC} a`],
  ["gemini-3.8-flash", {}, {}, `google gemini-3.8-flash ${GOOGLE} g`],
  ["qwen3:8b", {}, {}, `ollama qwen3:8b ${OLLAMA} undefined`],
  ["Ollama:qwen3", {}, { OLLAMA_HOST: "box" }, "ollama qwen3 http://box:11434 undefined"],
  ["claude-x", {}, { OPENAI_BASE_URL: GATEWAY }, `openai-compatible claude-x ${GATEWAY} o`],
  ["anthropic:x", {}, { OPENAI_BASE_URL: GATEWAY }, `anthropic x ${ANTHROPIC} a`],
  ["claude-x", {}, { ANTHROPIC_BASE_URL: "https://own.example" }, "anthropic claude-x https://own.example a"],
  ["x", { base_url: `${ANTHROPIC}/v1/` }, { ANTHROPIC_API_KEY: "" }, `anthropic x ${ANTHROPIC} o`],
  ["x", { base_url: `${GOOGLE}/v1beta/openai` }, {}, `google x ${GOOGLE} g`],
  ["x", { base_url: `${OLLAMA}/v1` }, { OPENAI_API_KEY: "" }, `ollama x ${OLLAMA} undefined`],
  ["x", { base_url: `${OLLAMA}/v1`, extra_body: { seed: 1 } }, {}, `openai-compatible x ${OLLAMA}/v1 o`],
  ["x", { base_url: `${AZURE}?api-version=1` }, { AZURE_OPENAI_API_KEY: "z" }, `openai-compatible x ${AZURE} z`],
  ["claude-x", behindGateway, {}, `openai-compatible claude-x ${GATEWAY} m`],
  ["anthropic:x", behindGateway, {}, `anthropic x ${ANTHROPIC} a`],
  ["x", { ...behindGateway, provider: "anthropic" }, {}, `anthropic x ${GATEWAY} m`],
  ["google:x", { ...behindGateway, provider: "anthropic" }, {}, `google x ${GOOGLE} g`],
  ["gemini-x", { model: "anthropic:y", api_key_env: "MINE" }, {}, `google gemini-x ${GOOGLE} g`],
  ["claude-x", { model: "gpt-y", api_key_env: "MINE" }, {}, `anthropic claude-x ${ANTHROPIC} a`],
  ["claude-x", { api_key_env: "MINE" }, {}, `anthropic claude-x ${ANTHROPIC} m`],
])(
  "--model %s with the default %j and %j goes to its own address, with its own key",
  ([model, config, env, expected]) => {
    const job = parseJob({ goal: "g", models: { default: config } });
    const { provider, name, baseUrl, key } = resolveModel("executor", job, { model }, { env: { ...KEYS, ...env } });
    expect(`${provider} ${name} ${baseUrl} ${key}`).toBe(expected);
  },
);

test.for([
  ["deepseek-r1:8b", "http://localhost:8080/v1", 0],
  ["model.gguf", "http://192.168.1.5:8080/v1", 0],
  ["gpt-4o", "http://localhost:4000/v1", 2.5],
  ["gpt-oss:120b-cloud", `${OLLAMA}/v1`, undefined],
])("%s at %s is free only if it runs on the owner's machines", ([model, base_url, price]) => {
  const job = parseJob({ goal: "g", models: { default: { model, base_url } } });
  const found = perMillion(resolveModel("executor", job, {}, { env: {} }));
  if (price === undefined) expect(found).not.toBe(0);
  else expect(found).toBe(price);
});

test("a worker keeps a thread's own addresses, and sends its keys to no other than its own", () => {
  const environment = rememberedFrom({ LONGHAUL_MODEL: "anthropic:x", ANTHROPIC_BASE_URL: "https://own.example" }, {});
  const settings = { host: "laptop", environment };
  const modelWith = (env) =>
    resolveModel("executor", parseJob({ goal: "g" }), settings, {
      env: workerEnvironment({ ...KEYS, ...env }, settings),
    });

  expect(modelWith({ LONGHAUL_MODEL: "y" })).toMatchObject({
    name: "x",
    baseUrl: "https://own.example",
    key: undefined,
  });
  expect(modelWith({ ANTHROPIC_BASE_URL: "https://own.example" }).key).toBe("a");
});

test("a reply that schema 5 stored gives its reasoning back to its own model, and to no other", () => {
  const signature = { extra_content: { google: { thought_signature: "s" } } };
  const calls = [{ id: "a", name: "list_files", args: "{}", extra: signature }];
  const stored = { kind: "reply", id: 1, model: "m", text: "", calls, extra: { reasoning_content: "why" } };
  const prompt = promptOf({ system: "s", brief: "b", tools: [] }, [stored]);
  const sentTo = (author) => plainMessages(addressedTo(author, prompt))[2];

  expect(sentTo("openai-compatible:m")).toMatchObject({ reasoning_content: "why", tool_calls: [signature] });
  expect(JSON.stringify([sentTo("anthropic:m"), sentTo("openai-compatible:n")])).not.toMatch(/why|signature/);
});

test("a reasoning block that OpenRouter streams in parts goes back as one, and calls with one index stay apart", async () => {
  const part = (fields) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
  const calling = (id) => ({ tool_calls: [{ index: 0, id, function: { name: "list_files", arguments: "{}" } }] });
  const deltas = [part({ text: "One " }), part({ text: "two." }), part({ signature: "s" }), calling("a"), calling("b")];
  const { blocks } = await readChunks(deltas.map((delta) => ({ choices: [{ delta, finish_reason: "tool_calls" }] })));

  expect(blocks[0].data.reasoning_details).toEqual([
    { type: "reasoning.text", index: 0, text: "One two.", signature: "s" },
  ]);
  expect(blocks.slice(2)).toMatchObject([
    { id: "a", args: "{}" },
    { id: "b", args: "{}" },
  ]);
});
