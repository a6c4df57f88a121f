import { clip } from "../../base/text.js";
import { converse } from "../../context/conversation.js";
import { delegateOpening, LAST_REPLY } from "../../context/prompts/delegate.js";
import { notes } from "../../context/prompts/notes.js";
import { openingNotes } from "../../context/steering.js";
import type { Window } from "../../context/window.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { callingTurn } from "../../state-access.js";
import { readingTools, runReadingCalls } from "../reading.js";

const MAX_REPLIES = 12;
const MAX_ANSWER_CHARS = 3000;

/**
 * One model call of a sub-agent, with the read-only calls of its reply. A sub-agent's window is never compacted, so the
 * sub-agent must answer when the window is full.
 */
export async function askHelper(state: State, run: RunContext): Promise<Update> {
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
  const { window, answer, refusal } = await converse(run, frame, delegation.window);
  if (refusal) return { delegation: null, turn: { ...turn, answer: notes.helperRefused } };

  if (!answer || answer.calls.length === 0 || last) {
    const text = answer?.calls.length === 0 && clip(answer.text.trim(), MAX_ANSWER_CHARS);
    return {
      delegation: null,
      turn: { ...turn, answer: text || "The helper found no answer. Ask something narrower, or look yourself." },
    };
  }
  const whyStopReading = ({ fold }: Window) => fold && "Not run, as there is no room left.";
  const read = await runReadingCalls(run, { ...frame, whyStopReading }, window, answer.calls);
  return { delegation: { ...delegation, window: read.window, replies: delegation.replies + 1 } };
}
