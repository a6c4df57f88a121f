import type { Calling, Turn } from "./run/turn.js";
import type { Waiting } from "./run/waiting.js";
import type { Delivery } from "./state-types.js";

/*
 * Brings state 1, as either release stored it, to today's shape. LangGraph loads each channel by itself, from whatever
 * saver, so there is a function for each channel that differs. Each leaves today's shape as it is.
 */

/** Raise this, and add to `MIGRATION`, whenever a channel changes its shape or its meaning. */
export const STATE_VERSION = 2;

export const MIGRATION = {
  turn: upgradeTurn,
  waiting: (waiting: Waiting[]) => waiting.map(upgradeWaiting),
  delivery: (delivery: Delivery | null): Delivery | null => delivery && { ...delivery, base: delivery.base ?? null },
};

/** The phase of a turn that has none shows in its fields. */
function upgradeTurn(turn: Turn): Turn {
  if (turn.phase) return turn;
  const {
    mustAct: _unused,
    objection,
    ...old
  } = turn as Omit<Calling, "phase"> & { objection?: string; mustAct?: boolean };
  const { steps, preview, point, claim } = old;
  if (old.reply !== undefined) return { ...old, phase: "calling", cursor: old.cursor ?? 0 };
  if (claim === undefined && objection === undefined) return { phase: "working", steps, preview, point };
  return { phase: "verifying", steps, preview, point, claim, objection };
}

function upgradeWaiting(entry: Waiting): Waiting {
  // Longhaul no longer asks whose some changes were. Schema 11 has kept them.
  if (String(entry.kind) === "files") return { id: entry.id, kind: "stopped", text: "Your changes have been kept." };
  // A check's question and an action's warning were only lines of the text.
  const [question = "", warning] = entry.text.split("\n");
  if ("opinion" in entry) return { ...entry, question: entry.question ?? question };
  return entry.kind === "action" && warning ? { warning, ...entry } : entry;
}
