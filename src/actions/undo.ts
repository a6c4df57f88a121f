import { messageOf } from "../base/errors.js";
import type { Effect } from "../db/effects.js";
import type { RunContext } from "../run/context.js";
import type { PersonNeeded } from "../run/waiting.js";
import { isAction } from "../tools/action.js";
import { describeEffect } from "./describe.js";
import { inDoubt, reconcileWithTarget, resultJson } from "./perform.js";

/** If neither field is set, another process changed the action's row, and the caller must read it again. */
type Undoing = { undone?: Effect; personNeeded?: PersonNeeded };

/** Undoes one reversible action, or asks a person if that cannot be done safely. */
export async function undoAction(run: RunContext, effect: Effect): Promise<Undoing> {
  const { effects } = run;
  const doubt = (row: Effect, why: string) => ({ personNeeded: inDoubt(run, row, why, true) });
  await run.connect();
  const action = run.outside.find(({ name }) => name === effect.tool);
  if (!action || !isAction(action) || !action.undo) return doubt(effect, "this process does not have the tool.");

  const args = JSON.parse(effect.args);
  // The run's signal is not used, because a cancellation has already fired it. Each call has its own time limit.
  const attempt = { key: await effects.idempotencyKey(effect.key), signal: new AbortController().signal };
  const undone = async (row: Effect) => {
    await effects.change(row, { state: "undone" });
    await run.record({ type: "action_undone", action: describeEffect(row) });
    return { undone: row };
  };

  // Repeating an undo can be as dangerous as repeating the action, so after a crash in either, ask the target first.
  let { result } = effect;
  if (effect.state !== "done" || effect.undo === "started") {
    const finding = await reconcileWithTarget(action, args, attempt);
    if (finding === "absent" && effect.state !== "doubt") return undone(effect);
    if (typeof finding === "object") result ??= resultJson(run, finding);
    else if (effect.state !== "done") return doubt(effect, "it is unknown whether it happened at all.");
    else return doubt(effect, "an earlier try failed or was cut off.");
  }

  const started = await effects.change(effect, { state: "done", undo: "started", result });
  if (!started) return {};
  run.showActivity(`undoing ${describeEffect(effect)}`);
  try {
    await action.undo(args, JSON.parse(result ?? "{}").data, attempt);
  } catch (error) {
    if ((await reconcileWithTarget(action, args, attempt)) !== "absent") return doubt(started, messageOf(error));
  }
  return undone(started);
}
