import { ChatAnthropic } from "@langchain/anthropic";
import { AIMessage, type AIMessageChunk, HumanMessage, SystemMessage } from "@langchain/core/messages";
import { MAX_TIMER_MS } from "../../job/units.js";
import type { Prompt, ReplyBlock, UserBlock } from "../chat.js";
import { readUsage } from "../usage.js";
import type { Body } from "../wire.js";
import {
  type Adapter,
  asObjectSchema,
  CACHE_MARK,
  keyOf,
  type ModelRequest,
  type ParsedReply,
  pick,
  quirksMatching,
  WITHOUT_CALLBACKS,
  withExtras,
} from "./adapter.js";

const LEAST_THINKING_TOKENS = 1024;
/** The share of the output limit that an effort stands for, on models that take a thinking budget instead. */
const THINKING_SHARES: Record<string, number> = { minimal: 0.05, low: 0.1, medium: 0.3 };
const MOST_THINKING_SHARE = 0.6;

/** These models refuse `disabled` as a way to turn thinking off. Newer such models are detected by their refusal. */
const ALWAYS_THINKS = /claude-(opus-5-5|fable|mythos)/;
const THINKS_BETWEEN_TOOLS = /claude-sonnet-5-5/;

const ENDINGS: Record<string, ParsedReply["ending"]> = {
  max_tokens: "limit",
  model_context_window_exceeded: "limit",
  refusal: "filtered",
  schema_enforcement_failed: "failed",
};

/** Anthropic's Messages API. A tool call is never forced: thinking forbids that, and it would empty the cache. */
export const adapter: Adapter = {
  async ask(request) {
    const { model, prompt, maxOutputTokens, exchange } = request;
    const amend = (body: Body) => withExtras({ ...body, ...thinkingFor(request) }, model.extraBody);
    const chat = new ChatAnthropic({
      model: model.name,
      apiKey: keyOf(model),
      anthropicApiUrl: model.baseUrl,
      maxTokens: maxOutputTokens,
      maxRetries: 0,
      clientOptions: {
        fetch: exchange.fetch({ amend, asEvents }),
        authToken: null,
        timeout: MAX_TIMER_MS,
        logLevel: "off",
      },
    });
    const tools = prompt.tools.map(({ parameters, ...tool }) => ({
      ...tool,
      input_schema: asObjectSchema(parameters),
    }));
    const chunks = await chat.stream(messagesOf(prompt), { ...WITHOUT_CALLBACKS, ...(tools.length > 0 && { tools }) });
    const reply = await finishedMessage(chunks);
    return reply ? read(reply) : { blocks: [], ending: undefined };
  },

  quirksIn: ({ message }, { model: { reasoning } }) =>
    reasoning === "none"
      ? quirksMatching(message, { needs_between_tools: /between_tools/, no_thinking_off: /thinking.*disabled/i })
      : quirksMatching(message, { needs_thinking_budget: Boolean(reasoning) && /adaptive|effort/i }),
};

/**
 * A gateway that loses its upstream may begin another message in the same stream. The chunks of each message are kept
 * apart, so that no call of an abandoned message runs. If no message was finished, this returns the last.
 */
async function finishedMessage(chunks: AsyncIterable<AIMessageChunk>): Promise<AIMessageChunk | undefined> {
  const messages: AIMessageChunk[] = [];
  for await (const chunk of chunks) {
    // Only the chunk of a `message_start` has an id here.
    const { id } = chunk.additional_kwargs;
    const open = messages.at(-1);
    if (!open || (id && id !== open.additional_kwargs.id)) messages.push(chunk);
    else messages[messages.length - 1] = open.concat(chunk);
  }
  return messages.findLast((message) => message.additional_kwargs.stop_reason) ?? messages.at(-1);
}

/** Claude 5 thinks unless it is told not to. A model that cannot stop thinking is asked for the least effort. */
function leastThinking({ model: { name }, quirks }: ModelRequest): Body {
  if (ALWAYS_THINKS.test(name) || quirks.has("no_thinking_off")) return { output_config: { effort: "low" } };
  const isBetweenTools = THINKS_BETWEEN_TOOLS.test(name) || quirks.has("needs_between_tools");
  return { thinking: { type: isBetweenTools ? "between_tools" : "disabled" } };
}

function thinkingFor(request: ModelRequest): Body {
  const { model, prompt, maxOutputTokens, quirks } = request;
  const { reasoning } = model;
  if (!reasoning) return {};
  if (reasoning === "none") return leastThinking(request);
  if (!quirks.has("needs_thinking_budget")) {
    return { thinking: { type: "adaptive" }, output_config: { effort: reasoning === "minimal" ? "low" : reasoning } };
  }
  // With a budget, a turn that began without a thinking block must also end without one.
  const replies = prompt.messages.filter((message) => message.role === "assistant");
  if (replies.length > 0 && !replies.some(({ blocks }) => blocks[0]?.type === "opaque")) return {};
  const share = THINKING_SHARES[reasoning] ?? MOST_THINKING_SHARE;
  const budget_tokens = Math.max(LEAST_THINKING_TOKENS, Math.floor(maxOutputTokens * share));
  return budget_tokens < maxOutputTokens ? { thinking: { type: "enabled", budget_tokens } } : {};
}

/**
 * Anthropic caches only the text before a cache mark. One mark ends the system prompt, which outlasts compactions, and
 * one ends this prompt. A third ends the previous prompt, as the provider looks back only 20 blocks for it.
 */
function messagesOf({ system, messages, tools }: Prompt) {
  // A prompt with no tools gets one answer and is never sent again, so writing it to the cache would only cost more.
  const mark = tools.length > 0 ? CACHE_MARK : {};
  const turns = messages.map((message, index) => {
    if (message.role === "assistant") return new AIMessage({ content: message.blocks.map(replyContent) });
    const content = message.blocks.map(userContent);
    if (index >= messages.length - 3) Object.assign(content.at(-1) ?? {}, mark);
    return new HumanMessage({ content });
  });
  return [new SystemMessage({ content: [{ type: "text", text: system, ...mark }] }), ...turns];
}

function userContent(block: UserBlock) {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "result") return { type: "tool_result", tool_use_id: block.id, content: block.text };
  return { type: "image", source: { type: "base64", media_type: block.mime, data: block.base64 } };
}

function replyContent(block: ReplyBlock) {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "call") return { type: "tool_use", id: block.id, name: block.name, input: JSON.parse(block.args) };
  return block.data as { type: string };
}

function read(reply: AIMessageChunk): ParsedReply {
  const content: Body[] = Array.isArray(reply.content) ? reply.content : [{ type: "text", text: reply.content }];
  const blocks = content.flatMap((part): ReplyBlock[] => {
    if (part.type === "text") return [{ type: "text", text: part.text }];
    if (part.type === "tool_use") {
      // The raw arguments are used, because LangChain's parser repairs truncated JSON.
      const args = reply.tool_call_chunks?.find(({ index }) => index === part.index)?.args || "{}";
      return [{ type: "call", id: part.id ?? "", name: part.name ?? "", args }];
    }
    const isSigned = (part.type === "thinking" && part.signature) || part.type === "redacted_thinking";
    const data = isSigned ? pick(part, ["type", "thinking", "signature", "data"]) : undefined;
    return data ? [{ type: "opaque", data }] : [];
  });
  const { stop_reason, stop_details }: Body = reply.additional_kwargs;
  const { input_tokens: input, output_tokens: output, input_token_details: details } = reply.usage_metadata ?? {};
  const counts = { input, cached: details?.cache_read, written: details?.cache_creation, output };
  return {
    blocks,
    ending: stop_reason ? (ENDINGS[stop_reason] ?? "finished") : undefined,
    reason: [stop_reason, stop_details?.explanation ?? stop_details?.category].filter(Boolean).join(": "),
    usage: readUsage(counts, reply.response_metadata.usage),
  };
}

function asEvents({ content = [], stop_reason, stop_details, usage = {}, ...message }: Body): Body[] {
  const blockEvents = (block: Body, index: number) => {
    const start = { type: "content_block_start", index, content_block: block };
    const delta = { type: "input_json_delta", partial_json: JSON.stringify(block.input) };
    return block.type === "tool_use" ? [start, { type: "content_block_delta", index, delta }] : [start];
  };
  return [
    { type: "message_start", message: { ...message, content: [], usage } },
    ...content.flatMap(blockEvents),
    { type: "message_delta", delta: { stop_reason, stop_details }, usage },
    { type: "message_stop" },
  ];
}
