import type { Chat, Message } from "./chat.js";
import { post } from "./http.js";
import { readReply } from "./reply.js";
import type { Model } from "./resolve.js";
import { fromText } from "./stream.js";

/** Models that have refused `max_tokens`. Asking first would cost a call, and Ollama knows no other name. */
const wantsNewLimitName = new Set<string>();
/** Models that have refused a request with `tool_choice`, as some do while they reason. */
const takesNoChoice = new Set<string>();

/**
 * One attempt at one call. The caller owns retries, as each attempt must be reserved and charged.
 *
 * LangChain's client is not used. It drops the reasoning fields that some providers require back, repairs
 * half-written arguments into valid ones, and hides the headers and most of an error's body.
 */
export function openAiChat(model: Model): Chat {
  const identity = `${model.baseUrl} ${model.name}`;
  const chat: Chat = async (prompt, maxOutputTokens, signal) => {
    const renamed = wantsNewLimitName.has(identity) || /^(o\d|gpt-[56](?!-chat))/.test(model.name);
    const insists = prompt.insist && !takesNoChoice.has(identity);
    const request = {
      model: model.name,
      ...(prompt.tools.length > 0 && { tools: prompt.tools.map((tool) => ({ type: "function", function: tool })) }),
      ...(insists && { tool_choice: "required" }),
      [renamed ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
      ...model.extraBody,
      messages: /claude|anthropic/i.test(model.name) ? withCacheMarks(prompt.messages) : prompt.messages,
      stream: false,
    };
    const response = await post(model, "chat/completions", request, signal);
    if ("text" in response) {
      const outcome = readReply(fromText(response.text));
      const balance = Number.parseFloat(response.headers.get("x-balance-available") ?? "");
      return outcome.kind === "answer" && Number.isFinite(balance) ? { ...outcome, balance } : outcome;
    }
    if (!renamed && response.message.includes("max_completion_tokens")) wantsNewLimitName.add(identity);
    else if (insists && /^HTTP (400|422)|tool_choice/.test(response.message) && response.kind !== "overflow")
      takesNoChoice.add(identity);
    else return response;
    return chat(prompt, maxOutputTokens, signal);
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
