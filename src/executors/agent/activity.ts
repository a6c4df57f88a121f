import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { oneLine } from "../../base/text.js";
import { isKeys } from "../../base/types.js";
import { sections } from "../../context/prompts/shared.js";
import type { Call } from "../../db/entries.js";

const MAX_TEXT_CHARS = 100_000;
const MAX_ARGUMENT_CHARS = 20_000;
const MARKS = { pending: " ", in_progress: "…", completed: "x" };

const hasEnded = ({ status }: ToolCallUpdate) => status === "completed" || status === "failed";

/** Buffers what an agent reports of its work, until that is written to the transcript as replies and results. */
export class Activity {
  /** What the agent has said since its last tool call. At the end of a turn, this is its closing message. */
  lastWords = "";
  #text = "";
  #plan = "";
  readonly #calls = new Map<string, ToolCallUpdate>();

  get hasOpenCall(): boolean {
    return [...this.#calls.values()].some((call) => !hasEnded(call));
  }

  /** Returns whether the update has ended the last of the calls that were open. */
  hear(update: SessionUpdate): boolean {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      this.#text = (this.#text + update.content.text).slice(-MAX_TEXT_CHARS);
      this.lastWords = (this.lastWords + update.content.text).slice(-MAX_TEXT_CHARS);
    }
    if (update.sessionUpdate === "plan")
      this.#plan = update.entries.map(({ status, content }) => `- [${MARKS[status]}] ${content}`).join("\n");
    if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") return false;
    const earlier = this.#calls.get(update.toolCallId);
    if (!earlier && update.sessionUpdate === "tool_call_update") return false;
    if (!earlier) this.lastWords = "";
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    this.#calls.set(update.toolCallId, { ...earlier, ...Object.fromEntries(given), toolCallId: update.toolCallId });
    return hasEnded(update) && !this.hasOpenCall;
  }

  /** @param isOver Whether to take the open calls too, because they will never end. */
  take(isOver: boolean): { text: string; calls: (Call & { ok: boolean; result: string })[] } {
    const taken = [...this.#calls.values()].filter((call) => isOver || hasEnded(call));
    for (const { toolCallId } of taken) this.#calls.delete(toolCallId);
    const text = sections(this.#text.trim(), this.#plan && `Its plan:\n${this.#plan}`).toWellFormed();
    [this.#text, this.#plan] = ["", ""];
    return { text, calls: taken.map(describeCall) };
  }
}

function describeCall(call: ToolCallUpdate) {
  const { toolCallId: id, kind, title, rawInput, rawOutput, content, status } = call;
  // The log shows a call by its `command`, so the agent's title for the call is stored under that key.
  const whole = JSON.stringify({ ...(isKeys(rawInput) && rawInput), command: title ?? "" });
  const args = whole.length > MAX_ARGUMENT_CHARS ? JSON.stringify({ command: oneLine(title ?? "", 2000) }) : whole;
  const shown = (content ?? []).flatMap((part) => {
    if (part.type === "diff") return `Changed ${part.path}`;
    return part.type === "content" && part.content.type === "text" ? part.content.text : [];
  });
  const output = shown.join("\n") || (typeof rawOutput === "string" ? rawOutput : (JSON.stringify(rawOutput) ?? ""));
  const name = kind === "execute" ? "shell" : (kind ?? "other");
  return { id, name, args, ok: status === "completed", result: hasEnded(call) ? output : "It was cut off." };
}
