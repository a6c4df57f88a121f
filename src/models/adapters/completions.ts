import { ChatOpenAICompletions, type OpenAIClient } from "@langchain/openai";
import { contentParts, type PlainMessage, plainMessages } from "../plain-messages.js";
import { completionsUsage } from "../usage.js";
import type { Body } from "../wire.js";
import {
  type Adapter,
  CACHE_MARK,
  functionTools,
  type ModelRequest,
  quirksMatching,
  REFUSES_TO_STREAM,
  UNSIGNED_CALL,
  withExtras,
} from "./adapter.js";
import { asChunks, readChunks } from "./completions-reply.js";
import { openAiFields } from "./openai-client.js";

/**
 * Chat Completions, as OpenAI's many imitators speak it. It goes through `completionWithRetry` and not `stream`,
 * whose messages drop the reasoning fields that DeepSeek, OpenRouter and Gemini require back.
 */
export const adapter: Adapter = {
  async ask(request) {
    const { model, prompt, maxOutputTokens, quirks, exchange } = request;
    const amend = quirks.has("no_stream")
      ? ({ stream_options: _, ...body }: Body) => ({ ...body, stream: false })
      : undefined;
    const chat = new ChatOpenAICompletions(openAiFields(model, exchange.fetch({ amend, asEvents: asChunks })));
    const renamed = quirks.has("needs_max_completion_tokens") || /^(o\d|gpt-[5-9](?!-chat))/.test(model.name);
    const settings = {
      model: model.name,
      ...(prompt.tools.length > 0 && { tools: functionTools(prompt) }),
      ...(prompt.insist && !quirks.has("no_tool_choice") && { tool_choice: "required" }),
      ...(!quirks.has("no_stream_options") && { stream_options: { include_usage: true } }),
      [renamed ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
      reasoning_effort: model.reasoning,
    };
    const body = { ...withExtras(settings, model.extraBody), messages: messagesFor(request), stream: true };
    const chunks = await chat.completionWithRetry(body as OpenAIClient.ChatCompletionCreateParamsStreaming);
    // The SDK throws at a chunk that holds an error, and a gateway puts what it billed into that very chunk.
    return readChunks(chunks).catch(() => {
      const usage = completionsUsage(exchange.events.findLast((event) => event.usage)?.usage);
      return { blocks: [], ending: undefined, usage };
    });
  },

  quirksIn({ kind, message, status }, { prompt }) {
    const isBadRequest = kind === "rejected" || kind === "refused";
    const quirks = quirksMatching(message, {
      needs_responses: isBadRequest && /\/responses\b|responses (api|endpoint)/i,
      needs_max_completion_tokens: isBadRequest && /max_completion_tokens/,
      needs_reasoning_field: isBadRequest && /reasoning_content.*(passed back|missing)|missing.*reasoning_content/i,
      no_stream_options: isBadRequest && /stream_options/,
      no_stream: REFUSES_TO_STREAM,
    });
    // Servers word their refusals of `tool_choice` in too many ways to list, so any bad request is suspect.
    const mayBeTheChoice = kind !== "overflow" && (status === 400 || status === 422 || /tool_choice/.test(message));
    return prompt.insist && mayBeTheChoice ? [...quirks, "no_tool_choice"] : quirks;
  },
};

function messagesFor({ model, prompt, quirks }: ModelRequest): object[] {
  let messages = plainMessages(prompt);
  if (quirks.has("needs_reasoning_field")) messages = messages.map(withReasoningField);
  if (/gemini-([3-9]|.*latest)/i.test(model.name)) messages = messages.map(withSignedCall);
  const marksCache = /claude|anthropic/i.test(model.name);
  return messages.map((message, index) => asSent(message, marksCache && (index === 0 || index >= messages.length - 2)));
}

const withReasoningField = (message: PlainMessage): PlainMessage =>
  message.role === "assistant" ? Object.assign({ reasoning_content: "" }, message) : message;

function withSignedCall(message: PlainMessage): PlainMessage {
  if (message.role !== "assistant" || "reasoning_details" in message) return message;
  const [first, ...rest] = message.tool_calls ?? [];
  const placeholder = { extra_content: { google: { thought_signature: UNSIGNED_CALL } } };
  return first ? { ...message, tool_calls: [{ ...placeholder, ...first }, ...rest] } : message;
}

/**
 * @param marked Adds a cache mark. Even behind a gateway, Anthropic's models cache only up to a mark. Others find the
 * prefix by themselves.
 */
function asSent(message: PlainMessage, marked: boolean): object {
  if (message.role === "assistant" || !(marked || "images" in message)) return message;
  const content = contentParts(message);
  if (marked) Object.assign(content.at(-1) ?? {}, CACHE_MARK);
  return { ...message, content, images: undefined };
}
