import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { modelsInForce } from "../../src/models/chosen.js";
import { rememberedFrom, workerEnvironment } from "../../src/models/remembered.js";
import { resolveModel } from "../../src/models/resolve.js";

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

    // Written into the job, the choice leaves each role where it was.
    const withPlanner = { ...job, models: { ...job.models, planner: { model: "own" } } };
    const settings = { model, environment: rememberedFrom(env, {}) };
    const written = parseJob({ ...job, models: modelsInForce(withPlanner.models, settings) });
    for (const role of ["executor", "planner"]) {
      const before = resolveModel(role, withPlanner, settings, { env: { ...KEYS, ...env } });
      const { provider, name, baseUrl, key } = resolveModel(role, written, {}, { env: { ...KEYS, ...env } });
      expect(before).toMatchObject({ provider, name, baseUrl, key });
    }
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
