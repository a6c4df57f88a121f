import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { Agent, fetch } from "undici";
import { codeOf, messageOf } from "../base/errors.js";
import { wellFormedJson } from "../base/text.js";
import { type Chat, type Failure, NO_USAGE } from "./chat.js";
import { classify } from "./failures.js";
import { readReply } from "./reply.js";
import type { Model } from "./resolve.js";

const CALL_LIMIT_MS = 20 * 60_000;

/** Node's own `fetch` gives up after five silent minutes, which a model on a laptop can easily take. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

/**
 * One attempt at one call. The caller owns retries, as each attempt must be reserved and charged.
 *
 * Messages go through `completionWithRetry` as they are. LangChain's own conversion drops the reasoning fields
 * that some providers require back, and repairs half-written arguments into valid ones.
 */
export function openAiChat(model: Model): Chat {
  return async (prompt, maxOutputTokens, signal) => {
    // The client's errors keep only a body's `error` field, so a failed response is kept here whole.
    let failed: Failure | undefined;
    const client = new ChatOpenAICompletions({
      model: model.name,
      apiKey: model.key ?? "none",
      maxTokens: maxOutputTokens,
      maxRetries: 0,
      timeout: CALL_LIMIT_MS,
      configuration: {
        baseURL: model.baseUrl,
        fetch: async (url, init) => {
          const response = await fetch(String(url), { ...(init as object), dispatcher, redirect: "manual" });
          if (response.ok) return response as Response;
          failed = classify(response.status, errorIn(await response.text()), response.headers as Headers);
          return new Response(null, { status: 400 });
        },
      },
    });
    const tools = prompt.tools.map((tool) => ({ type: "function" as const, function: tool }));
    const request = { ...client.invocationParams({ tools }), ...model.extraBody, messages: prompt.messages };
    try {
      const body: OpenAIClient.ChatCompletionCreateParamsNonStreaming = JSON.parse(
        wellFormedJson({ ...request, stream: false }),
      );
      const limited = AbortSignal.any([signal, AbortSignal.timeout(CALL_LIMIT_MS)]);
      return readReply(await client.completionWithRetry(body, { signal: limited }));
    } catch (error) {
      signal.throwIfAborted();
      return failed ?? connectionFailure(error);
    }
  };
}

function errorIn(text: string): unknown {
  try {
    const body = [JSON.parse(text)].flat()[0];
    return body.error ?? body;
  } catch {
    return text;
  }
}

function connectionFailure(error: unknown): Failure {
  let root = error;
  while (root instanceof Error && root.cause) root = root.cause;
  const neverSent = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|CONNECT_TIMEOUT|CERT/.test(codeOf(root) ?? "");
  return { kind: "transient", message: messageOf(root), usage: neverSent ? NO_USAGE : undefined };
}
