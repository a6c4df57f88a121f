import type { AIMessage } from "@langchain/core/messages";
import { messageOf } from "../../base/errors.js";
import { wellFormedJson } from "../../base/text.js";
import { isKeys } from "../../base/types.js";
import type { CallFailure, Prompt } from "../chat.js";
import { classify, readError } from "../failures.js";
import type { Model } from "../resolve.js";
import { readUsage } from "../usage.js";
import { functionTools, type ParsedReply } from "./adapter.js";
import { type Kept, langChainMessages } from "./langchain-messages.js";

/** Asks a chat model that the host program supplies. LangChain has no common output limit, so the model's applies. */
export async function askSupplied(
  { instance }: Model,
  prompt: Prompt,
  signal: AbortSignal,
): Promise<ParsedReply | CallFailure> {
  try {
    const bound = prompt.tools.length > 0 ? instance?.bindTools?.(functionTools(prompt)) : instance;
    if (!bound) return { kind: "refused", message: "this chat model cannot call tools" };
    const messages = langChainMessages(JSON.parse(wellFormedJson(prompt)));
    // The tag keeps the executor's turns out of the `messages` stream, which is the conversation with the person.
    return read(await bound.invoke(messages, { signal, tags: ["nostream"] }));
  } catch (error) {
    const failure = failureOf(error);
    if (failure.kind !== "safety_stop") signal.throwIfAborted();
    return failure;
  }
}

/** The providers' SDKs put the status, the headers and the error's body on what they throw. */
function failureOf(thrown: unknown): CallFailure {
  const { status, headers, code, error } = Object(thrown);
  const message = messageOf(thrown);
  const body = { message, code, error: isKeys(error) ? error : undefined };
  if (typeof status === "number") return classify(status, body, headers instanceof Headers ? headers : undefined);
  // Without a status, the call may have failed at any point, and so may have been billed.
  return {
    ...classify(undefined, body),
    message: readError(undefined, body).message,
    status: undefined,
    usage: undefined,
  };
}

function read(reply: AIMessage): ParsedReply {
  const { content, usage_metadata: usage } = reply;
  const calls = [
    ...(reply.tool_calls ?? []).map(({ id = "", name, args }) => ({ id, name, args: JSON.stringify(args) })),
    ...(reply.invalid_tool_calls ?? []).map(({ id = "", name = "", args }) => ({ id, name, args: args || "invalid" })),
  ];
  const { tool_calls: _rebuilt, ...additional_kwargs } = reply.additional_kwargs;
  const kept: Kept = {
    langchain: { additional_kwargs, ...(Array.isArray(content) && content.length > 0 && { content }) },
  };
  const { finish_reason, stop_reason, finishReason } = reply.response_metadata as Record<string, unknown>;
  const reason = String(finish_reason ?? stop_reason ?? finishReason);
  return {
    blocks: [
      { type: "opaque", data: kept },
      { type: "text", text: reply.text },
      ...calls.map((call) => ({ type: "call" as const, ...call })),
    ],
    ending: endingOf(reason),
    reason,
    usage: readUsage({
      input: usage?.input_tokens,
      cached: usage?.input_token_details?.cache_read,
      written: usage?.input_token_details?.cache_creation,
      output: usage?.output_tokens,
      total: usage?.total_tokens,
    }),
  };
}

function endingOf(reason: string): ParsedReply["ending"] {
  if (/^(length|max_tokens|incomplete)$/i.test(reason)) return "limit";
  return /^(content_filter|refusal|safety)$/i.test(reason) ? "filtered" : "finished";
}
