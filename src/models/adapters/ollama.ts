import type { AIMessageChunk } from "@langchain/core/messages";
import { ChatOllama } from "@langchain/ollama";
import { blocksOfType, type Prompt, type ReplyBlock } from "../chat.js";
import { readUsage } from "../usage.js";
import type { Body } from "../wire.js";
import {
  type Adapter,
  functionTools,
  type ParsedReply,
  quirksMatching,
  WITHOUT_CALLBACKS,
  withExtras,
} from "./adapter.js";
import { langChainMessages } from "./langchain-messages.js";

/**
 * Ollama's own API, which alone can set the context window. Ollama is told to refuse a longer prompt, and not to
 * truncate it.
 */
export const adapter: Adapter = {
  async ask({ model, prompt, maxOutputTokens, quirks, exchange }) {
    const think = thinkingFor(model.reasoning, quirks.has("no_thinking_levels"));
    const amend = (body: Body) =>
      withExtras({ ...body, messages: restored(body.messages, prompt), think, truncate: false }, model.extraBody);
    const chat = new ChatOllama({
      model: model.name,
      baseUrl: model.baseUrl,
      headers: model.key ? { Authorization: `Bearer ${model.key}` } : {},
      fetch: exchange.fetch({ amend }),
      numCtx: model.window,
      numPredict: maxOutputTokens,
    });
    const chunks: AIMessageChunk[] = [];
    for await (const chunk of await chat.stream(langChainMessages(prompt), {
      ...WITHOUT_CALLBACKS,
      tools: functionTools(prompt),
    })) {
      chunks.push(chunk);
    }
    return read(chunks);
  },

  quirksIn: ({ message }, { model }) =>
    quirksMatching(message, { no_thinking_levels: Boolean(model.reasoning) && /think/ }),
};

/** Some models take a level, and the others only on or off. */
function thinkingFor(effort: string | undefined, onOrOff: boolean): string | boolean | undefined {
  if (effort === undefined) return undefined;
  return effort === "none" || onOrOff ? effort !== "none" : effort;
}

/** Puts back what LangChain leaves out: each reply's thinking, and the tool that each result is from. */
function restored(sent: Body[], { messages }: Prompt): Body[] {
  const replies = messages.filter((message) => message.role === "assistant");
  const results = messages.flatMap((message) =>
    message.role === "user" ? blocksOfType(message.blocks, "result") : [],
  );
  return sent.map((message) => {
    if (message.role === "tool") return { ...message, tool_name: results.shift()?.name };
    if (message.role !== "assistant") return message;
    return { ...message, ...blocksOfType(replies.shift()?.blocks ?? [], "opaque")[0]?.data };
  });
}

/** Reads the chunks one by one, because LangChain gives every call the same index and would merge them. */
function read(chunks: AIMessageChunk[]): ParsedReply {
  const thinking = chunks.map((chunk) => chunk.additional_kwargs.reasoning_content ?? "").join("");
  const calls = chunks.flatMap((chunk) => chunk.tool_call_chunks ?? []);
  const blocks: ReplyBlock[] = [
    ...(thinking ? [{ type: "opaque" as const, data: { thinking }, unsigned: true }] : []),
    { type: "text", text: chunks.map((chunk) => chunk.text).join("") },
    ...calls.map(({ name = "", args = "{}" }) => ({ type: "call" as const, id: "", name, args })),
  ];
  const last: Body = chunks.at(-1)?.response_metadata ?? {};
  const usage = readUsage({
    input: last.prompt_eval_count,
    cached: last.prompt_eval_cached_count,
    output: last.eval_count,
  });
  if (!last.done) return { blocks, ending: undefined };
  return { blocks, ending: last.done_reason === "length" ? "limit" : "finished", usage };
}
