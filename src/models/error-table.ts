import type { CallFailure } from "./chat.js";

/** What an error means. `status` is the HTTP status that it stands for when it comes inside a stream. */
export type Meaning = Pick<CallFailure, "kind" | "cause"> & { status: number };

type Status = number | "5xx" | "none";

/** A sign by which an error is recognised. */
export type Sign =
  /** The error's code or type. Where providers have a family of them, it is a pattern. */
  | { code: string | RegExp }
  /** A pattern for the code or the type of an error that has no status. */
  | { typeInStream: RegExp }
  /** A pattern for the error's whole body. */
  | { words: RegExp }
  /** The HTTP status. With `withWait`, the provider must also have said when to try again. */
  | { status: Status; withWait?: true };

export interface Entry {
  sign: Sign;
  meaning: Meaning;
}

const SAFETY_STOP: Meaning = { kind: "safety_stop", status: 403 };
const NO_CREDIT: Meaning = { kind: "refused", cause: "credit", status: 429 };
const BAD_KEY: Meaning = { kind: "refused", cause: "key", status: 401 };
const UNKNOWN_MODEL: Meaning = { kind: "refused", cause: "model", status: 404 };
const BAD_SETTING: Meaning = { kind: "refused", cause: "setting", status: 400 };
const OVERFLOW: Meaning = { kind: "overflow", status: 400 };
const TOO_LARGE: Meaning = { kind: "too_large", status: 413 };
const BAD_PROMPT: Meaning = { kind: "rejected", status: 400 };
const RATE_LIMIT: Meaning = { kind: "transient", status: 429 };
const OVERLOAD: Meaning = { kind: "transient", status: 529 };
/** The model garbled a call or wrote too much. A new sample may well succeed. */
const BAD_SAMPLE: Meaning = { kind: "transient", status: 400 };
const SERVER_ERROR: Meaning = { kind: "transient", status: 500 };

const entries = (meaning: Meaning, signs: Sign[]): Entry[] => signs.map((sign) => ({ sign, meaning }));
const codes = (...all: (string | RegExp)[]): Sign[] => all.map((code) => ({ code }));
const words = (...all: RegExp[]): Sign[] => all.map((pattern) => ({ words: pattern }));
const statuses = (...all: Status[]): Sign[] => all.map((status) => ({ status }));

/** What each provider error means. The first entry whose sign matches the error decides. */
export const ERROR_TABLE: Entry[] = [
  // A code or a type that names one cause decides, whatever the status and the message say.
  ...entries(SAFETY_STOP, codes("misalignment_policy_violation", "cyber_policy", "bio_policy")),
  ...entries(
    NO_CREDIT,
    codes(
      "enforced_spend_limit_reached",
      /^(organization|project|api_key)_(spend|usage)_limit_exceeded$/,
      "credit_balance_exhausted",
      "insufficient_quota",
      "billing_error",
    ),
  ),
  ...entries(OVERFLOW, codes("context_length_exceeded", "exceed_context_size_error")),
  // OpenAI has more than a dozen codes for a picture that it cannot take, such as `image_too_large`.
  ...entries(BAD_PROMPT, codes(/(^|_)image(_|$)/, "invalid_prompt", "content_filter", "content_policy_violation")),
  ...entries(BAD_KEY, codes("invalid_api_key", "API_KEY_INVALID", "authentication_error")),
  ...entries(UNKNOWN_MODEL, codes("model_not_found")),
  ...entries(BAD_SETTING, codes("unsupported_parameter", "unsupported_value", "data_residency_mismatch")),
  ...entries(BAD_SAMPLE, codes("tool_use_failed")),
  ...entries(OVERLOAD, codes("server_is_overloaded", "overloaded_error")),

  // A gateway may keep the provider's code only in its own message.
  ...entries(SAFETY_STOP, words(/\b(misalignment_policy_violation|cyber_policy|bio_policy)\b/)),

  // Some permanent limits have the code and the status of a rate limit. Only their message tells them apart.
  ...entries(NO_CREDIT, words(/quota exceeded for metric: \S+ limit: 0\b/i, /\): Limit 0, Requested/)),
  ...entries(BAD_SETTING, words(/request too large for .{0,200} on output tokens per/i)),
  ...entries(OVERFLOW, words(/request too large for .{0,200} tokens per/i)),
  ...entries(RATE_LIMIT, codes("rate_limit_exceeded", "slow_down")),
  // A gateway that holds credit for calls in flight says when some will be free again.
  ...entries(RATE_LIMIT, [{ status: 402, withWait: true }]),
  ...entries(NO_CREDIT, [
    ...statuses(402),
    ...words(
      /insufficient[_ ](quota|balance|credits|funds)/i,
      /credit balance|credits are depleted/i,
      /budget has been exceeded/i,
      /billing[_ ](error|hard_limit|not_active)/i,
      /reached your (specified )?(workspace )?API usage limits/i,
      /spend(ing)?[_ ](cap|limit)/i,
    ),
  ]),
  ...entries(RATE_LIMIT, [...statuses(429), ...codes(/rate_limit/)]),

  // Most servers have no code for a prompt or an output limit that is too long, and some call it a server error.
  ...entries(
    BAD_SETTING,
    words(
      /max_tokens: \d+ > \d+/i,
      /supports at most \d+ (completion|output) tokens/i,
      /range of max_tokens is \[/i,
      /max_\w*tokens\W[\W\d]*exceeds the limit of \d+/i,
    ),
  ),
  ...entries(
    OVERFLOW,
    words(
      /context[ _](length|size|window|limit)/i,
      /(prompt|input) is too long/i,
      /exceeds the maximum number of tokens/i,
      /maximum prompt length/i,
      /reduce the length of the messages/i,
      /exceeded model token limit/i,
    ),
  ),
  // A limit on a picture is not a context window. Nor is a number below 1,000, which counts tools or megabytes.
  ...entries(BAD_PROMPT, words(/\bimage\b.{0,80}exceeds the limit of/i)),
  ...entries(OVERFLOW, words(/exceeds the limit of \d[\d,]{2,}\d/i)),
  ...entries(TOO_LARGE, [...statuses(413), ...codes("request_too_large")]),

  // An error inside a stream has no status, so its type stands in for one. Any other type means a server error.
  ...entries(BAD_KEY, [{ typeInStream: /authentication|permission/ }]),
  ...entries(BAD_PROMPT, [{ typeInStream: /invalid_request|policy/ }]),
  ...entries(SERVER_ERROR, statuses("none", "5xx", 408, 409, 425)),

  // The remaining errors are the request's fault. These phrases are too common to be matched any earlier.
  ...entries(BAD_SAMPLE, words(/tool_use_failed|Token limit reached/)),
  ...entries(BAD_PROMPT, words(/content[_ ](filter|policy|management)|moderation|flagged/i)),
  ...entries(UNKNOWN_MODEL, [
    ...statuses(404),
    ...words(/model[_ ]not[_ ]found|(invalid|unknown) model|not a valid model/i, /does not support tools/i),
  ]),
  ...entries(BAD_KEY, [...statuses(401, 403), ...words(/api[_ -]?key|authentication/i)]),
  ...entries(
    BAD_SETTING,
    words(
      /(unsupported|unknown|unrecognized)[_ ](parameter|value|request argument)/i,
      /extra inputs|does not support param/i,
    ),
  ),
  ...entries(BAD_PROMPT, statuses(400, 422)),
];

/** The meaning of an error that matches no sign. */
export const OTHER_ERROR = BAD_SETTING;
