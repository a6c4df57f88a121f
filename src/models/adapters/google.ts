import { AIMessage, type BaseMessage, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { ChatGoogle, type ChatGoogleParams } from "@langchain/google";
import { blocksOfType, dataUrl, type Message, type ReplyBlock } from "../chat.js";
import { geminiUsage } from "../usage.js";
import type { Body } from "../wire.js";
import {
  type Adapter,
  keyOf,
  type ParsedReply,
  pick,
  UNSIGNED_CALL,
  WITHOUT_CALLBACKS,
  withExtras,
} from "./adapter.js";

const FILTERED = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE/;
/** Maps the efforts that Gemini lacks. It has no level above `high`, and no level that turns thinking off. */
const LEVELS: Record<string, string> = { none: "minimal", xhigh: "high", max: "high" };

/** Gemini's generateContent. The reply is read from the raw chunks, as LangChain's omit why a prompt was blocked. */
export const adapter: Adapter = {
  async ask({ model, prompt, maxOutputTokens, exchange }) {
    const fetch = exchange.fetch({ amend: (body) => withExtras(body, model.extraBody), asEvents: (body) => [body] });
    const { reasoning } = model;
    const chat = new ChatGoogle({
      model: model.name.replace(/^models\//, ""),
      endpoint: model.baseUrl,
      platformType: "gai",
      apiClient: { fetch, hasApiKey: () => true, getProjectId: async () => "" },
      customHeaders: { "x-goog-api-key": keyOf(model) },
      maxOutputTokens,
      maxRetries: 0,
      reasoningEffort: (reasoning && (LEVELS[reasoning] ?? reasoning)) as ChatGoogleParams["reasoningEffort"],
    });
    // `parametersJsonSchema` takes any JSON Schema, where `parameters` takes only a part of OpenAPI's.
    const functionDeclarations = prompt.tools.map(({ parameters: { $schema: _, ...schema }, ...tool }) => ({
      ...tool,
      parametersJsonSchema: schema,
    }));
    const stream = await chat.stream([new SystemMessage(prompt.system), ...prompt.messages.flatMap(messagesOf)], {
      ...WITHOUT_CALLBACKS,
      ...(prompt.tools.length > 0 && { tools: [{ functionDeclarations }] }),
      ...(prompt.insist && { tool_choice: "any" }),
    });
    await stream.pipeTo(new WritableStream());
    return read(ofFinishedResponse(exchange.events));
  },
};

function messagesOf(message: Message): BaseMessage[] {
  if (message.role === "assistant") return [replyOf(message.blocks)];
  const { blocks } = message;
  const results = blocksOfType(blocks, "result").map(({ id, text }) => new ToolMessage(text, id));
  const content = [
    ...blocksOfType(blocks, "text").map(({ text }) => ({ type: "text", text })),
    ...blocksOfType(blocks, "image").map((image) => ({ type: "image_url", image_url: dataUrl(image) })),
  ];
  return content.length > 0 ? [...results, new HumanMessage({ content })] : results;
}

function replyOf(blocks: ReplyBlock[]): AIMessage {
  const calls = blocksOfType(blocks, "call");
  const content = blocks.flatMap((block): (Body & { type: string })[] => {
    if (block.type === "opaque") return [];
    if (block.type === "text") return [{ type: "text", text: block.text, ...block.extra }];
    const functionCall = { id: block.id, name: block.name, args: JSON.parse(block.args) };
    const placeholder = block === calls[0] && { thoughtSignature: UNSIGNED_CALL };
    return [{ type: "functionCall", functionCall, ...placeholder, ...block.extra }];
  });
  // LangChain finds the name that a result needs in `tool_calls`.
  return new AIMessage({ content, tool_calls: calls.map(({ id, name }) => ({ id, name, args: {} })) });
}

/** A gateway that loses its upstream may begin another response in the same stream. Only the finished one counts. */
function ofFinishedResponse(chunks: Body[]): Body[] {
  const finishedId = chunks.findLast((chunk) => chunk.candidates?.[0]?.finishReason)?.responseId;
  return chunks.filter(({ responseId }) => !finishedId || !responseId || responseId === finishedId);
}

function read(chunks: Body[]): ParsedReply {
  const candidates: Body[] = chunks.flatMap((chunk) => chunk.candidates?.[0] ?? []);
  const blocks: ReplyBlock[] = [];
  for (const part of candidates.flatMap((candidate) => candidate.content?.parts ?? [])) addPart(blocks, part);

  const usage = geminiUsage(chunks);
  const blocked = chunks.find((chunk) => chunk.promptFeedback?.blockReason)?.promptFeedback;
  const { finishReason, finishMessage } = candidates.findLast((candidate) => candidate.finishReason) ?? {};
  const said = blocked ? [blocked.blockReason, blocked.blockReasonMessage] : [finishReason, finishMessage];
  const reason = said.filter(Boolean).join(": ");
  return { blocks, usage, reason, ending: blocked ? "filtered" : endingOf(finishReason) };
}

function addPart(blocks: ReplyBlock[], part: Body): void {
  const extra = pick(part, ["thoughtSignature"]);
  const last = blocks.at(-1);
  if (part.functionCall) {
    const { id = "", name = "", args = {} } = part.functionCall;
    blocks.push({ type: "call", id, name, args: JSON.stringify(args), extra });
  } else if (typeof part.text === "string" && !part.thought) {
    if (last?.type === "text" && !last.extra) Object.assign(last, { text: last.text + part.text, extra });
    else blocks.push({ type: "text", text: part.text, extra });
  }
}

function endingOf(finishReason: string | undefined): ParsedReply["ending"] {
  if (!finishReason) return undefined;
  if (finishReason === "STOP") return "finished";
  if (finishReason === "MAX_TOKENS") return "limit";
  return FILTERED.test(finishReason) ? "filtered" : "failed";
}
