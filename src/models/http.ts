import { Agent, request } from "undici";
import { codeOf, messageOf } from "../base/errors.js";
import { wellFormedJson } from "../base/text.js";
import { type Failure, NO_USAGE } from "./chat.js";
import { classify } from "./failures.js";
import type { Model } from "./resolve.js";

const CALL_LIMIT_MS = 20 * 60_000;

/** Node's own `fetch` gives up after five silent minutes, which a model on a laptop can easily take. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: 64_000_000 });

/** One request to a model's endpoint. It follows no redirect, so that a key goes only where it was told to. */
export async function post(
  { baseUrl, key = "none", account }: Model,
  path: string,
  body: object,
  signal: AbortSignal,
): Promise<{ text: string; headers: Headers } | Failure> {
  signal.throwIfAborted();
  const call = new AbortController();
  const cutOff = () => call.abort(new Error("there was no answer in 20 minutes"));
  const timer = setTimeout(cutOff, CALL_LIMIT_MS);
  signal.addEventListener("abort", cutOff);
  try {
    const response = await request(`${baseUrl.replace(/\/+$/, "")}/${path}`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${key}`,
        accept: "application/json",
        "content-type": "application/json",
        "user-agent": "longhaul",
        "openai-organization": account.organization,
        "openai-project": account.project,
      },
      body: wellFormedJson(body),
      signal: call.signal,
      dispatcher,
    });
    const text = await response.body.text();
    const headers = new Headers(response.headers as Record<string, string>);
    return response.statusCode < 300 ? { text, headers } : classify(response.statusCode, errorIn(text), headers);
  } catch (error) {
    signal.throwIfAborted();
    const neverSent = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT|CERT/.test(codeOf(error) ?? "");
    return { kind: "transient", message: messageOf(error), usage: neverSent ? NO_USAGE : undefined };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", cutOff);
  }
}

function errorIn(text: string): unknown {
  try {
    const body = [JSON.parse(text)].flat()[0];
    return body.error ?? body;
  } catch {
    return text;
  }
}
