import { expect, test } from "vitest";
import { classify } from "../../src/models/failures.js";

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
