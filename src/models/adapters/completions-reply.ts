import type { CallBlock, ReplyBlock } from "../chat.js";
import { completionsUsage } from "../usage.js";
import type { Body } from "../wire.js";
import { type ParsedReply, pick } from "./adapter.js";

/** Signed fields that must be sent back, or the provider refuses the next turn. */
const SIGNED = ["reasoning_details", "extra_content"];
const ACCUMULATED = ["content", "refusal", "reasoning_content", ...SIGNED];

const ENDINGS: Record<string, ParsedReply["ending"]> = {
  length: "limit",
  model_length: "limit",
  content_filter: "filtered",
  sensitive: "filtered",
  error: "failed",
  insufficient_system_resource: "failed",
};

/** Converts a whole completion into a stream of one chunk. */
export function asChunks({ choices, usage }: Body): Body[] {
  const choice = choices?.[0];
  if (!choice?.message) return [{ choices: [], usage }];
  const tool_calls = choice.message.tool_calls?.map((call: Body, index: number) => ({ ...call, index }));
  const delta = { ...choice.message, tool_calls };
  return [{ choices: [{ ...choice, delta, finish_reason: choice.finish_reason || "stop" }], usage }];
}

export async function readChunks(chunks: AsyncIterable<Body>): Promise<ParsedReply> {
  const message: Body = {};
  const calls: CallBlock[] = [];
  let last: Body = {};
  let usage: Body | undefined;
  for await (const chunk of chunks) {
    usage = chunk.usage ?? chunk.x_groq?.usage ?? usage;
    const choice = chunk.choices?.[0] ?? {};
    if (choice.finish_reason) last = choice;
    const delta = { ...choice.delta, content: textOf(choice.delta?.content) };
    for (const field of ACCUMULATED) message[field] = joined(message[field], delta[field]);
    for (const part of delta.tool_calls ?? []) addCallPart(calls, part);
  }
  return { blocks: blocksOf(message, calls), ...endingOf(last, message.refusal), usage: completionsUsage(usage) };
}

const textOf = (content: unknown) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content;

function joined(before: unknown, part: unknown): unknown {
  if (typeof before === "string" && typeof part === "string") return before + part;
  if (!Array.isArray(before) || !Array.isArray(part)) return part ?? before;
  for (const detail of part) addDetail(before, detail);
  return before;
}

/** OpenRouter streams a reasoning block in pieces, with the signature last. The block must be sent back whole. */
function addDetail(details: Body[], next: Body): void {
  const last = details.at(-1);
  const field = next.type === "reasoning.summary" ? "summary" : "text";
  const continues = last && last.type === next.type && last.index === next.index && !last.signature && !next.data;
  if (continues) Object.assign(last, next, { [field]: (last[field] ?? "") + (next[field] ?? "") });
  else details.push(next);
}

/** Some servers give calls no index, and some give all the same index. So a new id with a name starts a new call. */
function addCallPart(calls: (CallBlock & { index?: number })[], part: Body): void {
  const { name, arguments: args = "" } = part.function ?? {};
  const open = calls.findLast((call) => part.index === undefined || call.index === part.index);
  const starts = !open || (name && (part.index === undefined || (part.id && open.id && part.id !== open.id)));
  const call = starts ? { type: "call" as const, id: "", name: "", args: "", index: part.index } : open;
  if (starts) calls.push(call);
  call.id ||= String(part.id ?? "");
  call.name ||= String(name ?? "");
  call.args += typeof args === "string" ? args : JSON.stringify(args ?? {});
  const extra = pick(part, SIGNED);
  if (extra) Object.assign(call, { extra });
}

function blocksOf(message: Body, calls: CallBlock[]): ReplyBlock[] {
  const [reasoning, signed] = [pick(message, ["reasoning_content"]), pick(message, SIGNED)];
  return [
    ...(reasoning ? [{ type: "opaque" as const, data: reasoning, unsigned: true }] : []),
    ...(signed ? [{ type: "opaque" as const, data: signed }] : []),
    { type: "text", text: String(message.content ?? "") },
    ...calls,
  ];
}

function endingOf(choice: Body, refusal: string | undefined): Pick<ParsedReply, "ending" | "reason"> {
  const { finish_reason, native_finish_reason, content_filter_results = {}, error } = choice;
  if (!finish_reason || error) return { ending: undefined };
  if (refusal) return { ending: "filtered", reason: `refusal: ${refusal}` };
  const categories = Object.keys(content_filter_results).filter((name) => content_filter_results[name]?.filtered);
  const reason = [...new Set([finish_reason, native_finish_reason, ...categories])].filter(Boolean).join(", ");
  return { ending: ENDINGS[finish_reason] ?? "finished", reason };
}
