import { promptOf, storedPrefix } from "../context/messages.js";
import type { Entry, Logged } from "../db/entries.js";
import { readChain, readOutput } from "../db/transcript.js";
import { addressedTo } from "../models/authorship.js";
import type { ToolSpec } from "../models/chat.js";
import { type PlainMessage, plainMessages } from "../models/plain-messages.js";
import type { State } from "../state.js";
import { type FoundPoint, findPoint } from "./differences.js";
import type { ThreadServices } from "./services.js";

/* A thread's whole state at a point in its past. Nothing here takes the lease. */

export interface Moment {
  checkpoint: string;
  state: State;
  /** The last prompt that the planner or the executor was sent before this point, in the Chat Completions format. */
  prompt: { messages: PlainMessage[]; tools: ToolSpec[] } | null;
  /** The reply to that prompt, and what followed. */
  since: Logged<Entry>[];
}

const LONGEST_TURN = 10_000;

export async function stateAt(
  services: ThreadServices,
  thread: string,
  point: string,
): Promise<FoundPoint & { state: State }> {
  const found = await findPoint(services, thread, point);
  const configurable = { thread_id: found.thread, checkpoint_id: found.checkpoint };
  return { ...found, state: (await services.graph.getState({ configurable })).values };
}

export async function momentAt(services: ThreadServices, thread: string, point: string): Promise<Moment> {
  const { query } = services.db;
  const { checkpoint, state } = await stateAt(services, thread, point);
  const since = await readChain(query, { head: state.window.head, length: LONGEST_TURN }, true);
  const [reply] = since;
  if (reply?.kind !== "reply") return { checkpoint, state, prompt: null, since };

  const { frame, length, closing } = reply.prompt;
  const prefix = storedPrefix((await readOutput(query, thread, frame)) ?? "{}");
  const turns = (await readChain(query, { head: reply.id, length: length + 1 })).slice(0, -1);
  if (closing) turns.push({ kind: "note", text: closing, id: 0, at: reply.at });
  const prompt = addressedTo(`openai-compatible:${reply.model}`, promptOf(prefix, turns));
  return { checkpoint, state, prompt: { messages: plainMessages(prompt), tools: prefix.tools }, since };
}
