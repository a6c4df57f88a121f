import { oneLine, parseJson } from "../base/text.js";
import { type CallFailure, NO_USAGE } from "./chat.js";
import { type Entry, ERROR_TABLE, OTHER_ERROR, type Sign } from "./error-table.js";

/** The ways in which providers name the most tokens that a request may have. */
const WINDOW =
  /(?:maximum (?:context|prompt) length is|tokens >|tokens allowed \(|context size \(|n_ctx\\?":|exceeds the limit of|model token limit:|\): Limit)\s*(\d[\d,]*)/i;
/** The ways in which providers name the highest output limit that they take. */
const OUTPUT_CAP =
  /(?:max_tokens: \d+ >|supports at most(?= \d+ (?:completion|output) tokens)|range of max_tokens is \[\d+,|max_\w*tokens\W[\W\d]*exceeds the limit of|\(OTPM\): Limit) (\d[\d,]*)/i;

const MESSAGE_CHARS = 500;
const EXPLANATION_CHARS = 2000;

/** A provider's error, in the form that the signs of `ERROR_TABLE` are matched against. */
export interface ProviderError {
  /** Undefined for an error inside a stream, unless the error names a status itself. */
  status: number | undefined;
  codes: string[];
  /** The whole body. */
  text: string;
  message: string;
  waitMs: number | undefined;
}

/**
 * Says what a provider's error means.
 * @param status Undefined for an error that came inside an HTTP 200.
 */
export function classify(status: number | undefined, body: unknown, headers?: Headers): CallFailure {
  const error = readError(status, body, headers);
  const meaning = entryFor(error)?.meaning ?? OTHER_ERROR;
  const { kind, cause } = meaning;
  const shown = error.status ?? meaning.status;
  const failure = { kind, cause, status: shown, message: `HTTP ${shown}: ${error.message}`, usage: NO_USAGE };
  if (kind === "transient") return { ...failure, waitMs: error.waitMs };
  if (kind === "overflow") return { ...failure, window: numberIn(error.text, WINDOW) };
  if (cause === "setting") return { ...failure, outputCap: numberIn(error.text, OUTPUT_CAP) };
  if (kind !== "safety_stop") return failure;
  // A reply that was stopped in mid-stream may have been billed.
  return { ...failure, usage: status === undefined ? undefined : NO_USAGE };
}

export const entryFor = (error: ProviderError): Entry | undefined => ERROR_TABLE.find(({ sign }) => shows(error, sign));

function shows({ codes, text, status, waitMs }: ProviderError, sign: Sign): boolean {
  if ("words" in sign) return sign.words.test(text);
  if ("code" in sign)
    return codes.some((code) => (sign.code instanceof RegExp ? sign.code.test(code) : sign.code === code));
  if ("typeInStream" in sign) return status === undefined && codes.some((code) => sign.typeInStream.test(code));
  if (sign.withWait && waitMs === undefined) return false;
  if (status === undefined) return sign.status === "none";
  return sign.status === "5xx" ? status >= 500 : sign.status === status;
}

export function readError(status: number | undefined, body: unknown, headers?: Headers): ProviderError {
  const text = typeof body === "string" ? body : (JSON.stringify(body) ?? "");
  const { message, metadata, status_code, code } = Object(body);
  const layers = layersOf(body);
  const named = Number(status_code ?? code);
  const said = oneLine(strings([message, metadata?.raw]).join(": ") || text, MESSAGE_CHARS);
  // OpenAI explains a safety stop beside its message. Its `steer` field is a prompt to continue, and is left out.
  const { error_type, detailed_explanation } = Object(layers.find((layer) => layer.misalignment)?.misalignment);
  const explanation = oneLine(strings([error_type, detailed_explanation]).join(": "), EXPLANATION_CHARS);
  return {
    status: status ?? (named >= 400 && named < 600 ? named : undefined),
    codes: layers.flatMap(codesOf),
    text,
    message: explanation ? `${said} (${explanation})` : said,
    waitMs: waitHint(text, headers),
  };
}

/** An error and the errors that it wraps. An SDK keeps the provider's in `error`, and OpenRouter in `metadata.raw`. */
function layersOf(error: unknown): Record<string, unknown>[] {
  if (!(error instanceof Object)) return [];
  const { error: inner, metadata } = Object(error);
  return [Object(error), ...layersOf(inner ?? parseJson(String(metadata?.raw)))];
}

/** Anthropic's most exact code is in `details.error_code`, and Gemini's in the `reason` of one of its `details`. */
function codesOf({ code, type, details }: Record<string, unknown>): string[] {
  const exact = [details].flat().flatMap((detail) => [Object(detail).error_code, Object(detail).reason]);
  return strings([code, type, ...exact]);
}

const strings = (values: unknown[]) => values.filter((value) => typeof value === "string");

const numberIn = (text: string, pattern: RegExp) => Number(pattern.exec(text)?.[1]?.replaceAll(",", "")) || undefined;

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
