import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { Agent, fetch } from "undici";
import { codeOf, messageOf } from "../base/errors.js";
import { wellFormedJson } from "../base/text.js";
import { type Chat, type Failure, type Message, NO_USAGE } from "./chat.js";
import { classify } from "./failures.js";
import { readReply } from "./reply.js";
import type { Model } from "./resolve.js";
import { fromText } from "./stream.js";

const CALL_LIMIT_MS = 20 * 60_000;

/** Node's own `fetch` gives up after five silent minutes, which a model on a laptop can easily take. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

/** Models that have refused `max_tokens`. Asking first would cost a call, and Ollama knows no other name. */
const wantsNewLimitName = new Set<string>();

/**
 * One attempt at one call. The caller owns retries, as each attempt must be reserved and charged.
 *
 * Messages go through `completionWithRetry` as they are. LangChain's own conversion drops the reasoning fields
 * that some providers require back, and repairs half-written arguments into valid ones.
 */
export function openAiChat(model: Model): Chat {
  const identity = `${model.baseUrl} ${model.name}`;
  const chat: Chat = async (prompt, maxOutputTokens, signal) => {
    // The client shows no headers, and its errors keep only a body's `error` field, so both are read here.
    let failed: Failure | undefined;
    let balance = Number.NaN;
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
          balance = Number.parseFloat(response.headers.get("x-balance-available") ?? "");
          if (response.ok) return response as Response;
          failed = classify(response.status, errorIn(await response.text()), response.headers as Headers);
          return new Response(null, { status: 400 });
        },
      },
    });
    const tools = prompt.tools.map((tool) => ({ type: "function" as const, function: tool }));
    const renamed = wantsNewLimitName.has(identity);
    const request = {
      ...client.invocationParams({ tools }),
      ...(renamed && { max_tokens: undefined, max_completion_tokens: maxOutputTokens }),
      ...model.extraBody,
      messages: /claude|anthropic/i.test(model.name) ? withCacheMarks(prompt.messages) : prompt.messages,
      stream: false,
    };
    try {
      const body: OpenAIClient.ChatCompletionCreateParamsNonStreaming = JSON.parse(wellFormedJson(request));
      const received: unknown = await client.completionWithRetry(body, { signal });
      const outcome = readReply(typeof received === "string" ? fromText(received) : received);
      return outcome.kind === "answer" && Number.isFinite(balance) ? { ...outcome, balance } : outcome;
    } catch (error) {
      signal.throwIfAborted();
      if (renamed || !failed?.message.includes("max_completion_tokens")) return failed ?? connectionFailure(error);
      wantsNewLimitName.add(identity);
      return chat(prompt, maxOutputTokens, signal);
    }
  };
  return chat;
}

/** Anthropic's models cache only up to a mark. Other providers find the common prefix by themselves. */
function withCacheMarks(messages: Message[]): unknown[] {
  return messages.map((message, index) => {
    const marked = (index === 0 || index >= messages.length - 2) && message.role !== "assistant";
    const part = { type: "text", text: message.content, cache_control: { type: "ephemeral" } };
    return marked ? { ...message, content: [part] } : message;
  });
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
