import { compareWithLedger } from "../actions/branches.js";
import { withOutsideReceipts } from "../context/knowledge.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote } from "../context/window.js";
import type { RunContext } from "../run/context.js";
import { callPosition } from "../run/turn.js";
import type { State, Update } from "../state.js";

/**
 * Makes the state agree with the action ledger, and tells the model of actions taken on branches that it has not seen.
 * @param parent For a fork, the original thread, whose later actions the fork must know of.
 */
export async function reconcileEffects(state: State, run: RunContext, parent?: string): Promise<Update> {
  const found = await compareWithLedger(run, state.effects, callPosition(state.turn), parent);
  if (!found) return {};
  const { effects, staying, undone } = found;
  return {
    effects,
    knowledge: withOutsideReceipts(state.knowledge, [...staying, ...undone]),
    ...(staying.length > 0 && { window: await appendNote(run, state.window, notes.alreadyDone(staying)) }),
  };
}
