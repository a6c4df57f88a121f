import { assemble, toMessages } from "../context/messages.js";
import { byteSize } from "../context/sizes.js";
import type { Reply } from "../db/entries.js";
import type { Answer, Message, Prompt } from "../models/chat.js";
import type { Window } from "../state.js";
import { type Signature, specOf } from "../tools/tool.js";
import { ask } from "./ask.js";
import type { Run } from "./run.js";
import { append } from "./window.js";

/** A prompt without its live turns. */
export interface Frame {
  role: Reply["role"];
  opening: Message[];
  /** Goes after the turns, because it changes at every step. */
  closing?: string;
  tools: Signature[];
}

export function promptOf({ opening, closing, tools }: Frame, turns: Message[]): Prompt {
  return { messages: assemble(opening, turns, closing), tools: tools.map(specOf) };
}

/** One model call on the live turns. With no answer, the prompt was too long and the window asks to be folded. */
export async function converse(run: Run, frame: Frame, window: Window): Promise<{ window: Window; answer?: Answer }> {
  const { role } = frame;
  const model = run.model(role).name;
  const turns = await run.transcript.read(window);
  const prompt = promptOf(frame, toMessages(turns, model));
  // A small model that has begun to talk about its calls goes on doing so, however it is reminded.
  const insist = turns.findLast((entry) => entry.kind === "reply")?.calls.length === 0;
  const answer = await ask(run, role, insist ? { ...prompt, insist } : prompt);
  const limit = run.sizes(role).limitTokens;
  // A server that drops old messages, or counts only what it had not cached, reports too little.
  const atLeast = Math.ceil(byteSize(prompt) / 4);
  if (answer === "overflow") return { window: { ...window, tokens: atLeast, limit, fold: "full" } };

  const { text, calls, extra } = answer;
  const cutOff = answer.cutOff || undefined;
  const source = { frame: await storeFrame(run, frame, prompt), length: window.length, closing: frame.closing };
  const reply: Reply = {
    kind: "reply",
    role,
    step: run.ledger.spent.steps,
    text,
    calls,
    cutOff,
    extra,
    model,
    prompt: source,
  };
  const tokens = Math.max(atLeast, answer.usage?.input ?? 0);
  return { window: await append(run, { ...window, tokens, limit }, reply), answer };
}

/** A frame changes only at a compaction or a new milestone, so keeping every prompt costs one row now and then. */
async function storeFrame(run: Run, { opening }: Frame, { tools }: Prompt): Promise<number> {
  const json = JSON.stringify({ messages: opening, tools } satisfies Prompt);
  if (run.frame?.json !== json) run.frame = { json, id: await run.transcript.saveOutput(json) };
  return run.frame.id;
}
