import { oneLine } from "../base/text.js";
import { type Failure, NO_USAGE } from "./chat.js";

const OVERFLOW =
  /context[ _](length|size|window)|prompt is too long|exceeds the maximum number of tokens|maximum prompt length/i;
const OUT_OF_MONEY = /insufficient[_ ](quota|balance|credits|funds)|credit balance|budget has been exceeded/i;
/** The ways in which providers name their window. */
const WINDOW = /(?:maximum (?:context|prompt) length is|tokens >|tokens allowed \(|context size \(|"n_ctx":)\s*(\d+)/i;

/** Sorts an error by its body as well as its status, since providers disagree on what each status means. */
export function classify(status: number, body: unknown, headers?: Headers): Failure {
  const whole = typeof body === "string" ? body : (JSON.stringify(body) ?? "");
  // OpenRouter keeps the upstream provider's own words in `metadata.raw`.
  const { message: own, metadata } = (body ?? {}) as { message?: unknown; metadata?: { raw?: unknown } };
  const said = [own, metadata?.raw].filter((part) => typeof part === "string").join(": ");
  const message = `HTTP ${status}: ${oneLine(said || whole, 500)}`;
  const failure = { message, usage: NO_USAGE };
  const waitMs = waitHint(whole, headers);

  if (status === 413 || (status !== 429 && OVERFLOW.test(whole))) {
    return { ...failure, kind: "overflow", window: Number(WINDOW.exec(whole)?.[1]) || undefined };
  }
  if (OUT_OF_MONEY.test(whole) && !(status === 402 && waitMs !== undefined)) return { ...failure, kind: "refused" };
  // Some answer 400 when the model garbles a call or runs on too long, which the next sample may well not do.
  const passing =
    status >= 500 || [408, 409, 425, 429].includes(status) || /tool_use_failed|Token limit reached/.test(whole);
  return { ...failure, kind: passing || (status === 402 && waitMs !== undefined) ? "transient" : "refused", waitMs };
}

function waitHint(body: string, headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const hints = [
    Number.parseFloat(headers?.get("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    Number(/(?:retry|try again) in ([\d.]+)s/i.exec(body)?.[1]) * 1000,
  ];
  const hint = hints.find(Number.isFinite);
  return hint === undefined ? undefined : Math.max(0, hint);
}
