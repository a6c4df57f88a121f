import type { Calling, Turn } from "./run/turn.js";
import type { Waiting } from "./run/waiting.js";
import type { Delivery } from "./state-types.js";

/*
 * Upgrades a state of version 1, as either release stored it, to the current shape. LangGraph loads each channel
 * separately, from any saver, so each changed channel has its own function. A current value passes through unchanged.
 */

/** Raise this, and add to `MIGRATION`, whenever a channel changes its shape or its meaning. */
export const STATE_VERSION = 2;

export const MIGRATION = {
  turn: upgradeTurn,
  waiting: (waiting: Waiting[]) => waiting.map(upgradeWaiting),
  delivery: (delivery: Delivery | null): Delivery | null => delivery && { ...delivery, base: delivery.base ?? null },
};

/** Version 1 stored no `phase`, so the phase is inferred from the turn's other fields. */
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
  // Version 1 could wait to ask who had changed some files. The migration to schema 11 keeps those changes.
  if (String(entry.kind) === "files") return { id: entry.id, kind: "stopped", text: "Your changes have been kept." };
  // Version 1 stored a check's question and an action's warning only as lines of `text`.
  const [question = "", warning] = entry.text.split("\n");
  if ("opinion" in entry) return { ...entry, question: entry.question ?? question };
  return entry.kind === "action" && warning ? { warning, ...entry } : entry;
}
