import { noteOutside, undoneLine } from "../../actions/branches.js";
import { askTarget, inDoubt, resultJson } from "../../actions/perform.js";
import { messageOf } from "../../base/errors.js";
import { describeEffect, type Effect } from "../../db/effects.js";
import { isCancel, readInbox } from "../../db/inbox.js";
import type { Run } from "../../graph/run.js";
import type { State, Update } from "../../state.js";
import { isAction } from "../../tools/action.js";

/** Undoes reversible actions, newest first and one per superstep. It is also where a cancelled thread ends. */
export async function compensator(state: State, run: Run): Promise<Update> {
  const { undo: asked, ...effects } = state.effects;
  const { hold } = await readInbox(run.services.db.query, run.lease.thread);
  const scope = hold === "undo" ? {} : asked;
  if (scope && hold !== "cancel") {
    await run.effects.markDue(scope);
    const effect = await run.effects.nextDue();
    if (effect) return undo(state, run, effect);
  }
  return isCancel(hold) ? { effects, status: "cancelled", reason: "It was cancelled on request." } : { effects };
}

async function undo(state: State, run: Run, effect: Effect): Promise<Update> {
  const { effects } = run;
  await run.connect();
  const action = run.outside.find(({ name }) => name === effect.tool);
  if (!action || !isAction(action) || !action.undo)
    return inDoubt(run, effect, "this process does not have the tool.", true);

  const args = JSON.parse(effect.args);
  // Not the run's signal, which a cancellation has already fired. Each call has its own time limit.
  const attempt = { key: await effects.idempotencyKey(effect.key), signal: new AbortController().signal };
  const undone = async (row: Effect) => {
    await effects.change(row, { state: "undone" });
    await run.record({ kind: "effect", text: `Undone: ${describeEffect(row)}` });
    return noteOutside(state, [undoneLine(row)]);
  };

  // An undo can be as dangerous to repeat as the action, so after a crash in either the target is asked first.
  let { result } = effect;
  if (effect.state !== "done" || effect.undo === "started") {
    const finding = await askTarget(action, args, attempt);
    if (finding === "absent" && effect.state !== "doubt") return undone(effect);
    if (typeof finding === "object") result ??= resultJson(run, finding);
    else if (effect.state !== "done") return inDoubt(run, effect, "it is unknown whether it happened at all.", true);
    else return inDoubt(run, effect, "an earlier try failed or was cut off.", true);
  }

  const started = await effects.change(effect, { state: "done", undo: "started", result });
  if (!started) return {};
  run.observer.onActivity?.(`undoing ${describeEffect(effect)}`);
  try {
    await action.undo(args, JSON.parse(result ?? "{}").data, attempt);
  } catch (error) {
    if ((await askTarget(action, args, attempt)) !== "absent") return inDoubt(run, started, messageOf(error), true);
  }
  return undone(started);
}
