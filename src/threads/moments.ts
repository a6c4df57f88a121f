import { oneLine } from "../base/text.js";
import { promptOf, storedPrefix } from "../context/messages.js";
import { findCheckpoint } from "../db/checkpoints.js";
import type { Entry, Logged } from "../db/entries.js";
import { readChain, readOutput } from "../db/transcript.js";
import { addressedTo } from "../models/authorship.js";
import type { ToolSpec } from "../models/chat.js";
import { type PlainMessage, plainMessages } from "../models/plain-messages.js";
import { currentMilestone } from "../plan/plan.js";
import type { State } from "../state.js";
import { type FoundPoint, findPoint } from "./differences.js";
import type { ThreadServices } from "./services.js";

/* Looking at a thread's past. Nothing here takes the lease. */

export interface Checkpoint {
  checkpoint: string;
  parent: string | null;
  at: string;
  /** Such as "step:12" or "milestone:parser". */
  point: string | null;
  status: State["status"];
  milestone: string | null;
  /** The node that runs next. */
  next: string | null;
  summary: string;
}

export interface Moment {
  checkpoint: string;
  state: State;
  /** The last prompt that a planner or an executor was sent on the way here, in the form of Chat Completions. */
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

/** Newest first, across all branches. */
export async function listHistory(
  services: ThreadServices,
  thread: string,
  limit: number,
  before?: string,
): Promise<Checkpoint[]> {
  const found = before ? await findPoint(services, thread, before) : undefined;
  if (found && found.thread !== thread) return [];
  const below = found && { configurable: { checkpoint_id: found.checkpoint } };
  const config = { configurable: { thread_id: thread, checkpoint_ns: "" } };
  const page: Checkpoint[] = [];
  for await (const snapshot of services.graph.getStateHistory(config, { limit, before: below })) {
    const { status, reason, turn, plan }: State = snapshot.values;
    page.push({
      checkpoint: snapshot.config.configurable?.checkpoint_id,
      parent: snapshot.parentConfig?.configurable?.checkpoint_id ?? null,
      at: snapshot.createdAt ?? "",
      point: turn.point ?? null,
      status,
      milestone: currentMilestone(plan)?.id ?? null,
      next: snapshot.next[0] ?? null,
      summary: oneLine(reason || turn.preview || ""),
    });
  }
  // State keeps a point's name until the next step, but it belongs to the checkpoint that first had it.
  for (const entry of page) {
    if (entry.point && (await findCheckpoint(services.db.query, thread, entry.point)) !== entry.checkpoint)
      entry.point = null;
  }
  return page;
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
