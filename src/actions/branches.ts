import { addReceipts } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import { MAX_RECEIPT_CHARS } from "../context/sizes.js";
import { tell } from "../context/window.js";
import { describeEffect, type Effect, effectsSince, ONLY_WHAT_IS_DUE } from "../db/effects.js";
import type { Run } from "../graph/run.js";
import type { State, Update } from "../state.js";
import { callPosition } from "../tools/run-tool.js";

/** Adds lines about the outside world to the receipts, which outlast every compaction. */
export function noteOutside({ knowledge }: State, lines: string[]): Update {
  const receipts = lines.map((text) => ({ text, reach: "outside" as const }));
  return { knowledge: addReceipts(knowledge, receipts, "", { receiptChars: MAX_RECEIPT_CHARS }) };
}

export const undoneLine = (effect: Effect): string => `UNDONE, so no longer in effect: ${describeEffect(effect)}`;

/** Those that stand, and that this state did not make. The call at the cursor is about to meet its own row. */
export const strandedEffects = ({ effects, turn }: State, news: Effect[]): Effect[] =>
  news.filter(
    ({ call, state, made }) =>
      made > effects.seen && call !== callPosition(turn) && state !== "failed" && state !== "undone",
  );

/**
 * Compares state with the effect ledger. Whatever the ledger has that this branch has not seen was done on another
 * one, however the thread came here: by `rewind`, by a replay through LangGraph, or as a fork.
 *
 * @param parent For a fork: the thread whose later actions it must know of. A fork undoes none of them.
 */
export async function reconcileEffects(state: State, run: Run, parent?: string): Promise<Update> {
  const { db, thread } = run.lease;
  const { seen, suspect } = state.effects;
  const news = await effectsSince(db.query, parent ?? thread, seen);
  run.arrived = true;
  run.effects.seen = Math.max(seen, run.effects.seen, ...news.map(({ changed }) => changed));
  const standing = strandedEffects(state, news);
  const toUndo = parent ? [] : standing.filter(({ reversible }) => reversible);
  const staying = standing.filter((effect) => !toUndo.includes(effect));
  const undone = news.filter(({ state, made }) => state === "undone" && made <= seen);
  const unfinished = (await run.effects.nextDue()) && ONLY_WHAT_IS_DUE;
  const undo =
    toUndo.length > 0 ? { after: seen, except: callPosition(state.turn) } : (state.effects.undo ?? unfinished);
  if (standing.length + undone.length === 0 && undo === state.effects.undo) return {};

  const lines = staying.map(
    (effect) => `${describeEffect(effect)}${effect.state === "done" ? "" : " (outcome unknown)"}`,
  );
  const unkeyed = staying.filter(({ keyed, reversible }) => !keyed && !reversible).map(({ tool }) => tool);
  for (const line of lines)
    await run.record({ kind: "effect", text: `Stays done, and will not be made again: ${line}` });
  return {
    ...noteOutside(state, [...lines, ...undone.map(undoneLine)]),
    ...(lines.length > 0 && { window: await tell(run, state.window, notes.alreadyDone(lines)) }),
    effects: { seen: run.effects.seen, suspect: [...new Set([...suspect, ...unkeyed])], ...(undo && { undo }) },
  };
}
