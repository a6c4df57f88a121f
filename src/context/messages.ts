import type { Call, Entry, Logged } from "../db/entries.js";
import type { Message, WireCall } from "../models/chat.js";

/**
 * The live turns as providers want them: each call followed by its result, under an id that is unique in the prompt.
 * A message depends only on the entries before it, so each prompt extends the last and prefix caches hit.
 */
export function toMessages(entries: Logged<Entry>[], model?: string): Message[] {
  const messages: Message[] = [];
  const usedIds = new Set<string>();
  let unanswered: string[] = [];
  let heldNotes: Message[] = [];
  const closeTurn = () => {
    for (const id of unanswered) messages.push({ role: "tool", tool_call_id: id, content: "This call was not run." });
    messages.push(...heldNotes);
    unanswered = [];
    heldNotes = [];
  };

  for (const entry of entries) {
    if (entry.kind === "reply") {
      closeTurn();
      // One provider refuses another's signatures.
      const own = <Source extends { extra?: object }>(source: Source) =>
        entry.model === model ? source.extra : undefined;
      const calls = entry.calls.map((call, index) => ({
        ...own(call),
        ...toWire(call, `${entry.id}x${index}`, usedIds),
      }));
      unanswered = calls.map(({ id }) => id);
      // Providers refuse an assistant message with nothing in it, and small models would copy a placeholder.
      const content = entry.text.trim() ? entry.text : null;
      if (entry.cutOff || (content === null && calls.length === 0)) continue;
      messages.push({ ...own(entry), role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) });
    } else if (entry.kind === "note") {
      // A resume can put a note between two results of one reply.
      heldNotes.push({ role: "user", content: entry.text });
    } else {
      const id = unanswered.shift();
      if (id !== undefined) messages.push({ role: "tool", tool_call_id: id, content: entry.text });
    }
  }
  closeTurn();
  return messages;
}

function toWire(call: Call, spareId: string, usedIds: Set<string>): WireCall {
  // Mistral wants exactly nine letters or digits.
  const id = call.id && !usedIds.has(call.id) ? call.id : spareId.padStart(9, "c");
  usedIds.add(id);
  const name = call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
  return { id, type: "function", function: { name, arguments: isObject(call.args) ? call.args : "{}" } };
}

/** Servers that render history through a template fail on arguments that do not parse. */
function isObject(json: string): boolean {
  try {
    return JSON.parse(json).constructor === Object;
  } catch {
    return false;
  }
}

/** A whole conversation. Neighbouring user messages are joined, as many chat templates insist that roles alternate. */
export function assemble(opening: Message[], turns: Message[], closing: string | undefined): Message[] {
  const messages = [...opening, ...turns, ...(closing ? [{ role: "user" as const, content: closing }] : [])];
  const joined: Message[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === "user" && message.role === "user") {
      joined[joined.length - 1] = { role: "user", content: `${last.content}\n\n${message.content}` };
    } else {
      joined.push(message);
    }
  }
  return joined;
}
