import { oneLine } from "../base/text.js";
import { converse } from "../engine/converse.js";
import { frameOf } from "../engine/frames.js";
import type { Run } from "../engine/run.js";
import { halt } from "../ledger/budget.js";
import type { State, Update } from "../state.js";

/** One model call on the current milestone. Its reply is checkpointed before any of its calls runs. */
export async function executor(state: State, run: Run): Promise<Update> {
  if (run.ledger.spent.steps >= run.budget.steps) throw halt("steps", run.budget);
  const { window, answer } = await converse(run, frameOf(state, run), state.window);
  if (!answer || window.head === null) return { window };

  const preview = oneLine(answer.calls.map(({ name, args }) => `${name} ${args}`).join("; ") || answer.text, 80);
  const turn = {
    steps: state.turn.steps + 1,
    step: run.ledger.spent.steps,
    reply: window.head,
    preview,
    ...(answer.cutOff && { cutOff: true }),
  };
  return { window, turn };
}
