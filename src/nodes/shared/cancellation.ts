import { ONLY_WHAT_IS_DUE } from "../../db/effects.js";
import type { Hold } from "../../db/inbox.js";
import type { State, Update } from "../../state.js";

/** Hands the thread to the compensator, which undoes what was asked and then ends it. */
export const cancelling = ({ effects }: State): Update => ({
  status: "running",
  reason: "",
  waiting: [],
  effects: { ...effects, undo: ONLY_WHAT_IS_DUE },
});

/**
 * Whether a cancellation overrides what is waiting. It does not if the thread waits because of the cancellation's own
 * undo.
 */
export function cancelsNow({ waiting: [first], effects }: State, hold: Hold | null): boolean {
  return hold === "cancel" || (hold === "undo" && !first?.undo && !(first?.kind === "stopped" && effects.undo));
}
