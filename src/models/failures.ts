import { oneLine } from "../base/text.js";
import { type Failure, NO_USAGE } from "./chat.js";

const OVERFLOW =
  /context[ _](length|size|window|limit)|prompt is too long|exceeds the maximum number of tokens|maximum prompt length/i;
/** The ways in which providers name their window. */
const WINDOW =
  /(?:maximum (?:context|prompt) length is|tokens >|tokens allowed \(|context size \(|n_ctx\\?":)\s*(\d+)/i;
/** The ways in which providers name the highest output limit that they take. */
const OUTPUT_CAP =
  /max_tokens: \d+ > (\d+)|supports at most (\d+) (?:completion|output) tokens|range of max_tokens is \[\d+, (\d+)/i;
const OUT_OF_MONEY =
  /insufficient[_ ](quota|balance|credits|funds)|credit balance|credits are depleted|budget has been exceeded|billing[_ ](error|hard_limit|not_active)|specified (workspace )?API usage limits|spend(ing)? (cap|limit)/i;
const BAD_KEY = /api[_ -]?key|authentication/i;
const UNKNOWN_MODEL = /model[_ ]not[_ ]found|(invalid|unknown) model|not a valid model|does not support tools/i;
const BAD_SETTING =
  /(unsupported|unknown|unrecognized)[_ ](parameter|value|request argument)|extra inputs|does not support param/i;
const FILTERED = /content[_ ](filter|policy|management)|moderation|flagged/i;
/**
 * Some providers answer 400 when the model garbles a call or runs on too long, which the next sample may well not do.
 */
const BAD_SAMPLE = /tool_use_failed|Token limit reached/;
const PASSING_STATUSES = [408, 409, 425, 429];

/** Sorts an error by its body as well as its status, since providers disagree on what each status means. */
export function classify(status: number, body: unknown, headers?: Headers): Failure {
  const whole = typeof body === "string" ? body : (JSON.stringify(body) ?? "");
  // OpenRouter keeps the upstream provider's own words in `metadata.raw`.
  const { message: own, metadata } = (body ?? {}) as { message?: unknown; metadata?: { raw?: unknown } };
  const said = [own, metadata?.raw].filter((part) => typeof part === "string").join(": ");
  const message = `HTTP ${status}: ${oneLine(said || whole, 500)}`;
  return { ...diagnose(status, whole, waitHint(whole, headers)), message, status, usage: NO_USAGE };
}

function diagnose(status: number, body: string, waitMs: number | undefined): Omit<Failure, "message"> {
  const outputCap = Number(OUTPUT_CAP.exec(body)?.slice(1).find(Boolean));
  if (outputCap) return { kind: "refused", cause: "setting", outputCap };
  if (status !== 429 && OVERFLOW.test(body)) {
    return { kind: "overflow", window: Number(WINDOW.exec(body)?.[1]) || undefined };
  }
  if (status === 413) return { kind: "too_large" };
  // A gateway that holds credit for calls in flight says when some will be free again.
  if (status === 402 && waitMs !== undefined) return { kind: "transient", waitMs };
  if (status === 402 || OUT_OF_MONEY.test(body)) return { kind: "refused", cause: "credit" };
  if (status >= 500 || PASSING_STATUSES.includes(status) || BAD_SAMPLE.test(body)) return { kind: "transient", waitMs };
  if (FILTERED.test(body)) return { kind: "rejected" };
  if (status === 404 || UNKNOWN_MODEL.test(body)) return { kind: "refused", cause: "model" };
  if (status === 401 || status === 403 || BAD_KEY.test(body)) return { kind: "refused", cause: "key" };
  const aboutThePrompt = (status === 400 || status === 422) && !BAD_SETTING.test(body);
  return aboutThePrompt ? { kind: "rejected" } : { kind: "refused", cause: "setting" };
}

/** The statuses that errors inside a stream would have had, by the names that they carry instead. */
const STATUS_BY_NAME: [RegExp, number][] = [
  [/rate_limit/, 429],
  [/overloaded/, 529],
  [/authentication|permission/, 401],
  [/invalid_request|invalid_prompt|content_filter|policy/, 400],
];

/** An error that came inside an HTTP 200. */
export function classifyInStream(error: unknown): Failure {
  const { status_code, code, type } = Object(error);
  const given = Number(status_code ?? code);
  const named = STATUS_BY_NAME.find(([name]) => name.test(`${code} ${type}`))?.[1];
  return classify(given >= 400 && given < 600 ? given : (named ?? 500), error);
}

function waitHint(body: string, headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const hints = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    Number(/(?:retry in |try again in |"retryDelay":")([\d.]+)s/i.exec(body)?.[1]) * 1000,
  ];
  const hint = hints.find(Number.isFinite);
  return hint === undefined ? undefined : Math.max(0, hint);
}
