import { describeEffect, undoneLine } from "../actions/describe.js";
import { undoAction } from "../actions/undo.js";
import { waitFor } from "../attempts/stops.js";
import { listSome } from "../base/text.js";
import { withOutsideReceipts } from "../context/knowledge.js";
import { effectsInDoubt } from "../db/effects.js";
import { isCancel, readInbox } from "../db/inbox.js";
import type { RunContext } from "../run/context.js";
import type { State, Update } from "../state.js";

/** Undoes reversible actions, newest first and one per superstep. It is also where a cancelled thread ends. */
export async function compensator(state: State, run: RunContext): Promise<Update> {
  const { undo: asked, ...effects } = state.effects;
  const { hold } = await readInbox(run.query, run.thread.id);
  const scope = hold === "undo" ? {} : asked;
  if (scope && hold !== "cancel") {
    await run.effects.markDue(scope);
    const effect = await run.effects.nextDue();
    if (effect) {
      const { undone, personNeeded } = await undoAction(run, effect);
      if (personNeeded) return waitFor(run, personNeeded);
      return undone ? { knowledge: withOutsideReceipts(state.knowledge, [undoneLine(undone)]) } : {};
    }
  }
  if (!isCancel(hold)) return { effects };
  const inDoubt = (await effectsInDoubt(run.query, run.thread.id)).map(describeEffect);
  const doubt =
    inDoubt.length > 0 ? ` Look at the target, as it is unknown whether this happened: ${listSome(inDoubt)}` : "";
  return { effects, status: "cancelled", reason: run.redact(`It was cancelled on request.${doubt}`) };
}
