import { oneLine } from "../../base/text.js";
import { halt } from "../../budget/limits.js";
import { digestOfNotes } from "../../context/steering.js";
import type { RunContext } from "../../run/context.js";
import type { Turn } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { takeTurn } from "../frames.js";

/** One model call on the current milestone. Its reply is checkpointed before any of its calls runs. */
export async function askForReply(state: State, run: RunContext): Promise<Update> {
  if (run.ledger.shared.steps >= run.budget.steps) throw halt("steps", run.budget);
  const { update, answer } = await takeTurn(state, run);
  const { head } = update.window;
  if (!answer || head === null) return update;

  const preview = oneLine(answer.calls.map(({ name, args }) => `${name} ${args}`).join("; ") || answer.text, 80);
  const turn: Turn = {
    phase: "calling",
    cursor: 0,
    steps: state.turn.steps + 1,
    step: run.ledger.spent.steps,
    reply: head,
    preview,
    ...(answer.cutOff && { cutOff: true }),
  };
  const steeringRead = digestOfNotes(state.steering);
  const toldOfConflict = state.files?.conflict && { files: { ...state.files, conflict: undefined } };
  return { ...update, turn, ...toldOfConflict, ...(steeringRead !== state.steeringRead && { steeringRead }) };
}
