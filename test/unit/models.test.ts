import { expect, test } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { classify } from "../../src/models/failures.js";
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
