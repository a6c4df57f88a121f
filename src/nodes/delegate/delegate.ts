import { clip } from "../../base/text.js";
import { converse } from "../../context/conversation.js";
import { delegateOpening, LAST_REPLY } from "../../context/prompts/delegate.js";
import { notes } from "../../context/prompts/notes.js";
import { openingNotes } from "../../context/steering.js";
import { appendResult } from "../../context/window.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { readingTools, refusal, runReading } from "../../tools/run-tool.js";
import { callingTurn } from "../shared/current.js";

const MAX_REPLIES = 12;
const MAX_ANSWER_CHARS = 3000;

/**
 * One model call of a sub-agent, with the read-only calls of its reply. It is never compacted: when its window is full,
 * it must answer.
 */
export async function delegate(state: State, run: RunContext): Promise<Update> {
  const { delegation } = state;
  if (!delegation) return {};
  const turn = callingTurn(state);
  const last = delegation.replies + 1 >= MAX_REPLIES || delegation.window.fold !== undefined;
  const { steering } = state;
  const frame = {
    role: "delegate" as const,
    opening: delegateOpening({ ...state, steering: openingNotes(steering, delegation.window) }, delegation.question),
    steering,
    tools: readingTools(run),
    reminder: last ? LAST_REPLY : undefined,
  };
  let { window, answer, refusal: refused } = await converse(run, frame, delegation.window);
  if (refused) return { delegation: null, turn: { ...turn, answer: notes.helperRefused } };

  if (!answer || answer.calls.length === 0 || last) {
    const text = answer?.calls.length === 0 && clip(answer.text.trim(), MAX_ANSWER_CHARS);
    return {
      delegation: null,
      turn: { ...turn, answer: text || "The helper found no answer. Ask something narrower, or look yourself." },
    };
  }
  for (const call of answer.calls) {
    const outcome = window.fold
      ? refusal("Not run, as there is no room left.")
      : await runReading(run, { role: "delegate", window }, call);
    window = await appendResult(run, "delegate", window, { tool: call.name, ...outcome });
  }
  return { delegation: { ...delegation, window, replies: delegation.replies + 1 } };
}
