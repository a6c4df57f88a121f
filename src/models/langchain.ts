import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import {
  AIMessage,
  type AIMessageFields,
  type BaseMessage,
  HumanMessage,
  SystemMessage,
  ToolMessage,
} from "@langchain/core/messages";
import { messageOf } from "../base/errors.js";
import { wellFormedJson } from "../base/text.js";
import type { Answer, Chat, Message } from "./chat.js";
import { classify } from "./failures.js";
import { readUsage } from "./reply.js";

/** The message's own content blocks and extras, which hold its reasoning and signatures. */
type Kept = { langchain?: Pick<AIMessageFields, "content" | "additional_kwargs"> };

/** A chat model that the host program supplies. LangChain has no common way to limit output, so its own limit applies. */
export function langChainChat(model: BaseChatModel): Chat {
  return async (prompt, _maxOutputTokens, signal) => {
    const tools = prompt.tools.map((tool) => ({ type: "function", function: tool }));
    try {
      const bound = tools.length > 0 ? model.bindTools?.(tools) : model;
      if (!bound) return { kind: "refused", message: "this chat model cannot call tools" };
      const messages: Message[] = JSON.parse(wellFormedJson(prompt.messages));
      // The tag keeps the executor's turns out of the `messages` stream, which is the conversation with the person.
      return answerOf(await bound.invoke(messages.map(toLangChain), { signal, tags: ["nostream"] }));
    } catch (error) {
      signal.throwIfAborted();
      const { status, headers } = error as { status?: unknown; headers?: unknown };
      if (typeof status !== "number") return { kind: "transient", message: messageOf(error) };
      return classify(status, messageOf(error), headers instanceof Headers ? headers : undefined);
    }
  };
}

function toLangChain(message: Message & Kept): BaseMessage {
  if (message.role === "tool") return new ToolMessage(message.content, message.tool_call_id);
  if (message.role !== "assistant")
    return new (message.role === "user" ? HumanMessage : SystemMessage)(message.content);
  const tool_calls = message.tool_calls?.map(({ id, function: { name, arguments: json } }) => ({
    id,
    name,
    args: JSON.parse(json),
  }));
  return new AIMessage({ content: message.content ?? "", ...message.langchain, tool_calls });
}

function answerOf(reply: AIMessage): Answer {
  const { content, usage_metadata: usage, response_metadata: metadata } = reply;
  const ending = metadata as Record<string, unknown>;
  const cutOff = /^(length|max_tokens)$/i.test(
    String(ending.finish_reason ?? ending.stop_reason ?? ending.finishReason),
  );
  const calls = [
    ...(reply.tool_calls ?? []).map(({ id = "", name, args }) => ({ id, name, args: JSON.stringify(args) })),
    ...(reply.invalid_tool_calls ?? []).map(({ id = "", name = "", args }) => ({ id, name, args: args || "invalid" })),
  ];
  const { tool_calls: _rebuilt, ...additional_kwargs } = reply.additional_kwargs;
  const kept: Kept = {
    langchain: { additional_kwargs, ...(Array.isArray(content) && content.length > 0 && { content }) },
  };
  return {
    kind: "answer",
    text: reply.text,
    calls: cutOff ? [] : calls,
    extra: cutOff ? undefined : kept,
    cutOff,
    usage: readUsage({
      prompt_tokens: usage?.input_tokens,
      completion_tokens: usage?.output_tokens,
      total_tokens: usage?.total_tokens,
      prompt_tokens_details: { cached_tokens: usage?.input_token_details?.cache_read },
    }),
  };
}
