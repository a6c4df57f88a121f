import { describeStaying } from "../../actions/branches.js";
import { withOutsideReceipts } from "../../context/knowledge.js";
import { notes } from "../../context/prompts/notes.js";
import { addNote } from "../../context/steering.js";
import { effectsSince } from "../../db/effects.js";
import { readOutput } from "../../db/transcript.js";
import type { ItemEffort } from "../../events/items.js";
import type { Using } from "../../run/context.js";
import type { State, Update } from "../../state.js";

/** Why work that passed in the child's checkout was not merged. */
export interface Conflict {
  cause: string;
  evidence: string;
  /** Another child would fail in the same way, so the items are redone in the parent's own checkout. */
  needsOwnFolder?: boolean;
}

/** What the next attempt at some items is told about the earlier attempts. It is stored in a row of `outputs`. */
export interface Redo extends Pick<Conflict, "cause" | "evidence"> {
  /** The earlier actions that cannot be undone. `suspect` names the tools among them that have no business key. */
  actions: string[];
  suspect: string[];
  /** The notes that the owner gave only to the earlier attempts. */
  steering: string[];
  effort: ItemEffort;
}

export async function readRow<Row>(run: Using<"query" | "thread">, row: number): Promise<Row> {
  return JSON.parse(String(await readOutput(run.query, run.thread.id, row)));
}

export async function redoAfter(
  run: Using<"query">,
  { cause, evidence }: Conflict,
  tried: { thread: string; steering: string[]; effort: ItemEffort },
  earlier: Redo | undefined,
): Promise<Redo> {
  const staying = (await effectsSince(run.query, tried.thread, 0)).filter(
    ({ reversible, state }) => !reversible && state !== "failed",
  );
  const { lines, unkeyed } = describeStaying(staying);
  return {
    ...{ cause, evidence, steering: tried.steering, effort: tried.effort },
    actions: [...(earlier?.actions ?? []), ...lines],
    suspect: [...(earlier?.suspect ?? []), ...unkeyed],
  };
}

/** A redo treats actions as a rewind does: receipts are shown, and a new call to an unkeyed tool needs approval. */
export function knowingOf(state: State, redo: Redo): Update & { notes: string[] } {
  return {
    steering: redo.steering.reduce(addNote, state.steering),
    knowledge: withOutsideReceipts(state.knowledge, redo.actions),
    effects: { ...state.effects, suspect: [...new Set([...state.effects.suspect, ...redo.suspect])] },
    notes: [
      notes.redo(redo.cause, redo.evidence),
      ...(redo.actions.length > 0 ? [notes.alreadyDone(redo.actions)] : []),
    ],
  };
}
