import { type Effect, effectsOfChildren, effectsSince, ONLY_WHAT_IS_DUE, type UndoScope } from "../db/effects.js";
import type { Using } from "../run/context.js";
import { describeEffect, undoneLine } from "./describe.js";

/** What this branch knows of the effect ledger. */
export interface Effects {
  /** The newest change to the ledger that this branch has taken account of. Later ones happened on another branch. */
  seen: number;
  /**
   * Unkeyed irreversible tools that another branch used. A new call may be the same one reworded, so it needs approval.
   */
  suspect: string[];
  /** When set, the compensator runs next and undoes the actions in this scope. */
  undo?: UndoScope;
}

/**
 * The actions that are still in effect and that were made on another branch. The call at `position` is left out,
 * because it is about to run and will find its own row.
 */
export const effectsOfOtherBranches = ({ seen }: Effects, position: string, newer: Effect[]): Effect[] =>
  newer.filter(({ call, state, made }) => made > seen && call !== position && state !== "failed" && state !== "undone");

/** Describes actions to a branch that lacks them: a line for each action, and the tools that become suspect. */
export function describeStaying(staying: Effect[]): { lines: string[]; unkeyed: string[] } {
  return {
    lines: staying.map((effect) => `${describeEffect(effect)}${effect.state === "done" ? "" : " (outcome unknown)"}`),
    unkeyed: staying.filter(({ keyed, reversible }) => !keyed && !reversible).map(({ tool }) => tool),
  };
}

/**
 * Finds the actions in the ledger that this branch has not seen. They were made on another branch, whether the thread
 * got here by `rewind`, by a replay through LangGraph, or as a fork. Reversible actions are to be undone, and the
 * others stay. Returns undefined if there is no difference.
 *
 * @param parent For a fork, the original thread, whose later actions the fork must know of but never undoes.
 */
export async function compareWithLedger(
  run: Using<"effects" | "query" | "record" | "thread">,
  known: Effects,
  position: string,
  parent?: string,
) {
  const { seen, suspect } = known;
  const newer = await effectsSince(run.query, parent ?? run.thread.id, seen);
  run.effects.markSeen(newer.reduce((newest, { changed }) => Math.max(newest, changed), seen));
  const standing = effectsOfOtherBranches(known, position, newer);
  if (parent) standing.push(...(await effectsOfChildren(run.query, parent)));
  const toUndo = parent ? [] : standing.filter(({ reversible }) => reversible);
  const staying = standing.filter((effect) => !toUndo.includes(effect));
  const undone = newer.filter(({ state, made }) => state === "undone" && made <= seen);
  const unfinished = (await run.effects.nextDue()) && ONLY_WHAT_IS_DUE;
  const undo = toUndo.length > 0 ? { after: seen, except: position } : (known.undo ?? unfinished);
  if (standing.length + undone.length === 0 && undo === known.undo) return undefined;

  const { lines, unkeyed } = describeStaying(staying);
  for (const action of lines) await run.record({ type: "action_stays", action });
  const effects: Effects = {
    seen: run.effects.seen,
    suspect: [...new Set([...suspect, ...unkeyed])],
    ...(undo && { undo }),
  };
  return { effects, staying: lines, undone: undone.map(undoneLine) };
}
