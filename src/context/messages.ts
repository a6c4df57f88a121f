import { digest, parseJson } from "../base/text.js";
import type { Call, Entry, Logged, Picture, Reply } from "../db/entries.js";
import {
  type AssistantMessage,
  blocksOfType,
  type CallBlock,
  type Message,
  type Prompt,
  type ReplyBlock,
  type ToolSpec,
  type UserBlock,
} from "../models/chat.js";
import { withoutRefused } from "./set-aside.js";

/** The part of a prompt before the live turns. It is constant between compactions, so that caches hit. */
export interface Prefix {
  system: string;
  brief: string;
  tools: ToolSpec[];
}

export const digestOfPrefix = ({ system, brief, tools }: Prefix): string => digest([system, brief, tools]).slice(0, 16);

export function prefixAsStored({ system, brief, tools }: Prefix): string {
  const messages = [
    { role: "system", content: system },
    { role: "user", content: brief },
  ];
  return JSON.stringify({ messages, tools });
}

export function storedPrefix(json: string): Prefix {
  const { messages, tools } = JSON.parse(json);
  return { system: messages[0].content, brief: messages[1].content, tools };
}

/** A whole conversation. A message depends only on the entries before it, so each prompt extends the last. */
export function promptOf(prefix: Prefix, turns: Logged<Entry>[]): Prompt {
  const messages = toMessages(turns, digestOfPrefix(prefix), [{ type: "text", text: prefix.brief }]);
  return { system: prefix.system, messages, tools: prefix.tools };
}

/**
 * The live turns as providers want them: each call followed by its result, under an id that is unique in the prompt.
 */
export function toMessages(turns: Logged<Entry>[], prefix?: string, opening: UserBlock[] = []): Message[] {
  const messages: Message[] = [];
  const usedIds = new Set<string>();
  const lastSetAside = turns.findLastIndex((entry) => entry.kind === "note" && entry.setAside);
  let unanswered: CallBlock[] = [];
  let results: UserBlock[] = [];
  // A resume can put a note between two results of one reply, and results must come first.
  let notes = [...opening];
  const answer = (text: string, pictures?: Picture[]) => {
    const call = unanswered.shift();
    if (call) results.push({ type: "result", id: call.id, name: call.name, text, ...(pictures && { pictures }) });
  };
  const closeTurn = () => {
    while (unanswered.length > 0) answer("This call was not run.");
    if (results.length + notes.length > 0) messages.push({ role: "user", blocks: [...results, ...notes] });
    results = [];
    notes = [];
  };

  for (const [position, entry] of withoutRefused(turns).entries()) {
    if (entry.kind === "note") notes.push({ type: "text", text: entry.text });
    else if (entry.kind === "result") answer(entry.text, entry.pictures);
    // Providers refuse a reply with nothing in it, and small models would copy a placeholder.
    else if (!entry.cutOff && (entry.text.trim() || entry.calls.length > 0)) {
      closeTurn();
      const samePrefix = entry.signed ? entry.signed.prefix === prefix && entry.prompt.length === position : true;
      const reply = replyMessage(entry, samePrefix && position > lastSetAside, usedIds);
      unanswered = blocksOfType(reply.blocks, "call");
      messages.push(reply);
    }
  }
  closeTurn();
  return messages;
}

/**
 * @param signaturesHold The prompt before the reply is unchanged since the reply was written, so its signatures are
 * valid.
 */
function replyMessage(reply: Logged<Reply>, signaturesHold: boolean, usedIds: Set<string>): AssistantMessage {
  const { author, blocks: stored } = reply.signed ?? inPlainOrder(reply);
  const calls = reply.calls.map((call, index) => sendable(call, `${reply.id}x${index}`, usedIds));
  const blocks = stored.flatMap((block): ReplyBlock | [] => {
    if (block.type === "opaque") return signaturesHold || block.unsigned ? block : [];
    const extra = signaturesHold ? block.extra : undefined;
    if (block.type === "text") return block.text.trim() ? { ...block, extra } : [];
    return { ...(calls.shift() as CallBlock), extra };
  });
  return { role: "assistant", blocks, author };
}

/** Rebuilds the blocks of a reply that was stored without them. Only replies up to schema 5 have opaque data here. */
function inPlainOrder({ text, calls, extra, model }: Reply) {
  const blocks: NonNullable<Reply["signed"]>["blocks"] = [
    ...(extra ? [{ type: "opaque" as const, data: extra }] : []),
    { type: "text", text },
    ...calls.map((call) => ({ type: "call" as const, extra: call.extra })),
  ];
  return { author: `${extra?.langchain ? "langchain" : "openai-compatible"}:${model}`, blocks };
}

function sendable(call: Call, spareId: string, usedIds: Set<string>): CallBlock {
  // Mistral wants exactly nine letters or digits.
  const id = call.id && !usedIds.has(call.id) ? call.id : spareId.padStart(9, "c");
  usedIds.add(id);
  const name = call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
  // Servers that render history through a template fail on arguments that do not parse.
  return { type: "call", id, name, args: parseJson(call.args)?.constructor === Object ? call.args : "{}" };
}
