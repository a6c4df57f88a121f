import { expect, test } from "vitest";
import { ERROR_TABLE } from "../../src/models/error-table.js";
import { classify, entryFor, readError } from "../../src/models/failures.js";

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

const IN_STREAM = undefined;
const SAFETY_STOP = { kind: "safety_stop" };
const NO_CREDIT = { kind: "refused", cause: "credit" };
const BAD_KEY = { kind: "refused", cause: "key" };
const UNKNOWN_MODEL = { kind: "refused", cause: "model" };
const BAD_SETTING = { kind: "refused", cause: "setting" };
const REJECTED = { kind: "rejected" };
const TRANSIENT = { kind: "transient" };
const overflow = (window) => ({ kind: "overflow", window });
const outputCap = (tokens) => ({ ...BAD_SETTING, outputCap: tokens });

const coded = (code, message = "No.") => ({ code, message });
const typed = (type, message = "No.") => ({ type, message });
const perMinute = (limit) =>
  coded("rate_limit_exceeded", `Request too large for gpt-6-sol in organization org-1 on ${limit}, Requested 45000.`);
const geminiQuota = (limit) => ({
  code: 429,
  status: "RESOURCE_EXHAUSTED",
  message: `You exceeded your current quota.\n* Quota exceeded for metric: generativelanguage.googleapis.com/generate_content_free_tier_requests, limit: ${limit}, model: gemini-3.8-pro\nPlease retry in 57s.`,
});

/** A status, a body, what they mean, and any headers. */
const EXAMPLES = [
  [403, { ...coded("misalignment_policy_violation"), type: "invalid_request_error" }, SAFETY_STOP],
  [IN_STREAM, coded("misalignment_policy_violation", "Flagged for its use of an API key."), SAFETY_STOP],
  [400, coded("cyber_policy"), SAFETY_STOP],
  [IN_STREAM, coded("bio_policy"), SAFETY_STOP],
  [502, { code: 502, message: "Provider error", metadata: { raw: '{"error":{"code":"cyber_policy"}}' } }, SAFETY_STOP],
  [500, coded("500", "litellm.APIError: misalignment_policy_violation"), SAFETY_STOP],

  [429, { ...typed("rate_limit_error"), details: { error_code: "enforced_spend_limit_reached" } }, NO_CREDIT],
  [429, coded("organization_usage_limit_exceeded"), NO_CREDIT],
  [429, coded("project_spend_limit_exceeded"), NO_CREDIT],
  [429, coded("credit_balance_exhausted"), NO_CREDIT],
  [IN_STREAM, typed("insufficient_quota"), NO_CREDIT],
  [IN_STREAM, typed("billing_error"), NO_CREDIT],
  [429, geminiQuota(0), NO_CREDIT],
  [429, perMinute("tokens per min (TPM): Limit 0"), NO_CREDIT],
  [402, "Payment Required", NO_CREDIT],
  [429, "Insufficient balance", NO_CREDIT],
  [429, "Your prepayment credits are depleted.", NO_CREDIT],
  [400, "Budget has been exceeded! Current cost: 11", NO_CREDIT],
  [400, coded("billing_hard_limit_reached"), NO_CREDIT],
  [400, typed("invalid_request_error", "You have reached your specified workspace API usage limits."), NO_CREDIT],
  [429, "Your project has exceeded its monthly spending cap.", NO_CREDIT],

  [429, geminiQuota(20), { ...TRANSIENT, waitMs: 57_000 }],
  [429, coded("rate_limit_exceeded", "Rate limit reached on tokens per min (TPM): Limit 30000, Used 9."), TRANSIENT],
  [429, coded("rate_limit_exceeded", "Wait, or raise your spending limit."), TRANSIENT],
  [IN_STREAM, coded("slow_down"), { ...TRANSIENT, status: 429 }],
  [IN_STREAM, typed("rate_limit_error", "Reduce the context length, or wait."), { ...TRANSIENT, status: 429 }],
  [402, "Credit is held for other calls.", { ...TRANSIENT, waitMs: 3000 }, { "retry-after": "3" }],
  [IN_STREAM, coded("server_is_overloaded"), { ...TRANSIENT, status: 529 }],
  [529, typed("overloaded_error", "No room for this context window."), TRANSIENT],
  [400, { ...coded("tool_use_failed"), failed_generation: "The context window is flagged." }, TRANSIENT],
  [400, "Token limit reached", TRANSIENT],
  [IN_STREAM, "error parsing tool call: raw='{api_key'", { ...TRANSIENT, status: 500 }],
  [503, "The authentication service is down.", TRANSIENT],
  ...[408, 409, 425].map((status) => [status, "No.", TRANSIENT]),

  [429, perMinute("tokens per min (TPM): Limit 30000"), overflow(30_000)],
  [413, perMinute("input tokens per minute (ITPM): Limit 8000"), overflow(8000)],
  [IN_STREAM, coded("context_length_exceeded"), overflow(undefined)],
  [400, { ...typed("exceed_context_size_error"), n_ctx: 4096 }, overflow(4096)],
  [500, typed("server_error", "Context size has been exceeded."), overflow(undefined)],
  [400, "Input is too long for requested model.", overflow(undefined)],
  [400, "The count (9) exceeds the maximum number of tokens allowed (1048576)", overflow(1_048_576)],
  [400, "This model's maximum prompt length is 131072 but the request has more.", overflow(131_072)],
  [400, "Please reduce the length of the messages or completion.", overflow(undefined)],
  [400, "Your request exceeded model token limit: 262144 (requested: 265424)", overflow(262_144)],
  [400, "prompt token count of 140000 exceeds the limit of 128000", overflow(128_000)],
  [400, "The input exceeds the limit of 32,768 tokens.", overflow(32_768)],
  [413, "Request Entity Too Large", { kind: "too_large" }],
  [IN_STREAM, typed("request_too_large"), { kind: "too_large" }],

  [429, perMinute("output tokens per minute (OTPM): Limit 1000"), outputCap(1000)],
  [400, "max_tokens: 32000 > 8192, which is the maximum allowed", outputCap(8192)],
  [400, "This model supports at most 16384 completion tokens", outputCap(16_384)],
  [400, "Range of max_tokens is [1, 8192]", outputCap(8192)],
  [400, "max_tokens (32000) exceeds the limit of 8192", outputCap(8192)],
  [400, coded("unsupported_parameter"), BAD_SETTING],
  [400, coded("unsupported_value"), BAD_SETTING],
  [IN_STREAM, coded("data_residency_mismatch"), BAD_SETTING],
  [400, "Unrecognized request argument supplied: seed", BAD_SETTING],
  [422, "seed: Extra inputs are not permitted", BAD_SETTING],
  [405, "Method Not Allowed", BAD_SETTING],
  [301, "Moved Permanently", BAD_SETTING],

  ...["invalid_image", "image_too_large", "invalid_base64_image", "unsupported_image_media_type"].map((code) => [
    IN_STREAM,
    coded(code),
    { ...REJECTED, status: 400 },
  ]),
  [IN_STREAM, coded("invalid_prompt"), REJECTED],
  [IN_STREAM, coded("content_filter"), REJECTED],
  [403, coded("content_policy_violation"), REJECTED],
  [IN_STREAM, typed("invalid_request_error"), REJECTED],
  [403, "Your input was flagged for violence", REJECTED],
  [400, "The image size of 9000000 exceeds the limit of 5242880", REJECTED],
  [400, "The number of tools exceeds the limit of 128", REJECTED],
  [422, "No.", REJECTED],

  [401, coded("invalid_api_key"), BAD_KEY],
  [400, { code: 400, message: "No.", details: [{ reason: "API_KEY_INVALID" }] }, BAD_KEY],
  [IN_STREAM, typed("authentication_error"), BAD_KEY],
  [IN_STREAM, typed("permission_error"), BAD_KEY],
  [401, typed("invalid_request_error"), BAD_KEY],
  [403, "Forbidden", BAD_KEY],
  [400, "Incorrect API key provided.", BAD_KEY],

  [503, coded("model_not_found"), UNKNOWN_MODEL],
  [404, typed("invalid_request_error"), UNKNOWN_MODEL],
  [400, "x is not a valid model ID", UNKNOWN_MODEL],
  [400, "gemma:2b does not support tools", UNKNOWN_MODEL],
  [429, "Too Many Requests", TRANSIENT],
];

test.for(EXAMPLES)("the error %s %j means %j", ([status, body, meaning, headers]) => {
  expect(classify(status, body, new Headers(headers))).toMatchObject(meaning);
});

test("each entry of the table is the one that decides some example", () => {
  const deciding = EXAMPLES.map(([status, body, , headers]) => entryFor(readError(status, body, new Headers(headers))));
  expect(ERROR_TABLE.filter((entry) => !deciding.includes(entry)).map(({ sign }) => sign)).toEqual([]);
});
