import { ChatOpenAIResponses, type OpenAIClient } from "@langchain/openai";
import { digest } from "../../base/text.js";
import { blocksOfType, dataUrl, type Message, type ReplyBlock } from "../chat.js";
import { responsesUsage } from "../usage.js";
import type { Body } from "../wire.js";
import {
  type Adapter,
  functionTools,
  type ParsedReply,
  pick,
  quirksMatching,
  REFUSES_TO_STREAM,
  withExtras,
} from "./adapter.js";
import { openAiFields } from "./openai-client.js";

const LEAST_OUTPUT_TOKENS = 16;
const LAST_EVENT = /^response\.(completed|incomplete|failed)$/;

/**
 * OpenAI's Responses API. Nothing is stored there: reasoning comes encrypted, and goes back with the next request. The
 * adapter uses `completionWithRetry`, because `stream` keeps only one reasoning item and drops failures.
 */
export const adapter: Adapter = {
  async ask({ model, prompt, maxOutputTokens, quirks, exchange }) {
    const asEvents = (response: Body) => [{ type: "response.completed", response }];
    const amend = quirks.has("no_stream") ? (body: Body) => ({ ...body, stream: false }) : undefined;
    const chat = new ChatOpenAIResponses({
      ...openAiFields(model, exchange.fetch({ amend, asEvents })),
      maxTokens: Math.max(LEAST_OUTPUT_TOKENS, maxOutputTokens),
      zdrEnabled: true,
      // OpenAI routes requests with the same key to the same prompt cache.
      promptCacheKey: quirks.has("no_cache_key") ? undefined : digest(prompt.system),
      modelKwargs: {
        ...(model.reasoning && { reasoning: { effort: model.reasoning } }),
        ...(prompt.insist && !quirks.has("no_tool_choice") && { tool_choice: "required" }),
      },
    });
    const { text: _noFormat, ...settings } = chat.invocationParams({
      tools: functionTools(prompt),
      // Strict mode would make every optional argument a required one.
      strict: false,
      include: quirks.has("no_encrypted_reasoning") ? undefined : ["reasoning.encrypted_content"],
    });
    const input = [{ type: "message", role: "system", content: prompt.system }, ...prompt.messages.flatMap(itemsOf)];
    const body = { ...withExtras(settings, inResponsesTerms(model.extraBody)), input, stream: true };

    let response: Body = {};
    let streamed: Body[] = [];
    let streamedId: string | undefined;
    for await (const event of await chat.completionWithRetry(
      body as OpenAIClient.Responses.ResponseCreateParamsStreaming,
    )) {
      // A gateway that loses its upstream may begin another response in the same stream.
      if (event.type === "response.created" && event.response.id !== streamedId)
        [streamedId, streamed] = [event.response.id, []];
      if (event.type === "response.output_item.done") streamed.push(event.item);
      if ("response" in event && LAST_EVENT.test(event.type)) {
        // Some gateways leave the items out of the last event.
        response = { ...event.response, output: event.response.output?.length ? event.response.output : streamed };
      }
    }
    const output: Body[] = response.output ?? [];
    return { blocks: output.flatMap(blocksOf), ...endingOf(response, output), usage: responsesUsage(response.usage) };
  },

  quirksIn: ({ message }, { prompt }) =>
    quirksMatching(message, {
      no_cache_key: /prompt_cache_key/,
      no_encrypted_reasoning: /encrypted content is not supported/i,
      no_stream: REFUSES_TO_STREAM,
      no_tool_choice: Boolean(prompt.insist) && /tool_choice/,
    }),
};

/** Translates an `extra_body` that was written for Chat Completions, as an endpoint may require Responses instead. */
function inResponsesTerms({ reasoning_effort, max_completion_tokens, ...extras }: Body): Body {
  return {
    ...(reasoning_effort && { reasoning: { effort: reasoning_effort } }),
    ...(max_completion_tokens && { max_output_tokens: max_completion_tokens }),
    ...extras,
  };
}

function itemsOf(message: Message): Body[] {
  if (message.role === "assistant") return message.blocks.map(replyItem);
  const { blocks } = message;
  const results = blocksOfType(blocks, "result").map(({ id, text }) => ({
    type: "function_call_output",
    call_id: id,
    output: text,
  }));
  const content = [
    ...blocksOfType(blocks, "text").map(({ text }) => ({ type: "input_text", text })),
    ...blocksOfType(blocks, "image").map((image) => ({
      type: "input_image",
      image_url: dataUrl(image),
      detail: "auto",
    })),
  ];
  return [...results, ...content.map((part) => ({ type: "message", role: "user", content: [part] }))];
}

function replyItem(block: ReplyBlock): Body {
  if (block.type === "opaque") return block.data;
  if (block.type === "call") {
    return { ...block.extra, type: "function_call", call_id: block.id, name: block.name, arguments: block.args };
  }
  const content = [{ type: "output_text", text: block.text, annotations: [] }];
  return { ...block.extra, type: "message", role: "assistant", content };
}

/** Drops the item ids of calls and messages, because the API would look them up among its stored items. */
function blocksOf(item: Body): ReplyBlock[] {
  if (item.type === "function_call") {
    return [{ type: "call", id: item.call_id ?? "", name: item.name ?? "", args: item.arguments ?? "" }];
  }
  if (item.type === "message") {
    const text = (item.content ?? []).map((part: Body) => part.text ?? "").join("");
    return [{ type: "text", text, extra: pick(item, ["phase"]) }];
  }
  const canGoBack = item.type === "reasoning" && (item.encrypted_content || item.content?.length);
  return canGoBack ? [{ type: "opaque", data: { summary: [], ...pick(item, REASONING_FIELDS) } }] : [];
}

const REASONING_FIELDS = ["type", "id", "summary", "content", "encrypted_content"];

function endingOf({ status, incomplete_details }: Body, output: Body[]): Pick<ParsedReply, "ending" | "reason"> {
  const refusal = output.flatMap((item) => item.content ?? []).find((part) => part.type === "refusal");
  if (refusal) return { ending: "filtered", reason: `refusal: ${refusal.refusal}` };
  if (status === "completed") return { ending: "finished" };
  if (status !== "incomplete") return { ending: undefined };
  const reason = incomplete_details?.reason;
  return { ending: reason === "content_filter" ? "filtered" : "limit", reason };
}
