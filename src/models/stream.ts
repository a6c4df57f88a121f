import { SENT_BACK } from "./reply.js";

interface Delta {
  content?: unknown;
  tool_calls?: { index?: number; id?: string; function?: { name?: string; arguments?: string } }[];
  [field: string]: unknown;
}

interface Chunk {
  choices?: { delta?: Delta; finish_reason?: string | null }[];
  usage?: unknown;
  x_groq?: { usage?: unknown };
  error?: unknown;
}

/** Reads a body, whatever it is labelled as. Some gateways send an event stream whatever was asked for. */
export function fromText(text: string): unknown {
  const whole = parse(text);
  if (whole) return whole;
  const events = [...text.matchAll(/^data: ?(\{.*)$/gm)].map(([, json = ""]) => parse(json));
  return events.length > 0 ? assemble(events as (Chunk | undefined)[]) : text;
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** One completion out of its chunks. A stream that never finished is an error, however whole its calls look. */
function assemble(chunks: (Chunk | undefined)[]): unknown {
  const message: Record<string, unknown> = {};
  const calls: { id?: string; function: { name: string; arguments: string } }[] = [];
  let finish_reason: string | undefined;
  let usage: unknown;
  for (const chunk of chunks) {
    if (chunk?.error) return { error: chunk.error, usage };
    usage = chunk?.usage ?? chunk?.x_groq?.usage ?? usage;
    const { delta = {}, finish_reason: finished } = chunk?.choices?.[0] ?? {};
    finish_reason = finished ?? finish_reason;
    for (const field of ["content", ...SENT_BACK]) message[field] = joined(message[field], delta[field]);
    for (const { index, function: part, ...rest } of delta.tool_calls ?? []) {
      const at = index ?? (part?.name ? calls.length : calls.length - 1);
      const call = calls[at]?.function ?? { name: "", arguments: "" };
      const grown = { name: part?.name || call.name, arguments: call.arguments + (part?.arguments ?? "") };
      calls[at] = { ...rest, ...calls[at], function: grown };
    }
  }
  const whole = finish_reason && !chunks.includes(undefined);
  return {
    choices: [
      { message: { ...message, tool_calls: calls.filter(Boolean) }, finish_reason: whole ? finish_reason : "error" },
    ],
    usage,
  };
}

function joined(before: unknown, part: unknown): unknown {
  if (typeof before === "string" && typeof part === "string") return before + part;
  return Array.isArray(before) && Array.isArray(part) ? [...before, ...part] : (part ?? before);
}
