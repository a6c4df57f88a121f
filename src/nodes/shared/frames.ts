import { stepsLeft } from "../../budget/limits.js";
import { converse, type Frame } from "../../context/conversation.js";
import { onlyActions } from "../../context/knowledge.js";
import { executorOpening, stepsWarning } from "../../context/prompts/executor.js";
import { notes } from "../../context/prompts/notes.js";
import { plannerOpening } from "../../context/prompts/planner.js";
import { guidanceText } from "../../context/prompts/shared.js";
import { SET_ASIDE } from "../../context/set-aside.js";
import { openingNotes } from "../../context/steering.js";
import type { Run } from "../../graph/run.js";
import { refusedCall } from "../../model-calls/ask.js";
import type { Answer } from "../../models/chat.js";
import type { Role } from "../../models/resolve.js";
import { currentMilestone, type Milestone } from "../../plan/plan.js";
import type { State, Update } from "../../state.js";
import type { Action } from "../../tools/action.js";
import { submitPlan } from "../../tools/control.js";
import type { Tool } from "../../tools/tool.js";
import { controlsFor, toolNames, toolsFor } from "../../tools/toolbox.js";

export function activeMilestone(state: State): Milestone {
  const milestone = currentMilestone(state.plan);
  if (!milestone) throw new Error("The plan has no open milestone.");
  return milestone;
}

export const readingTools = (run: Run): Tool[] =>
  toolsFor(run.job, run.shell, run.outside).filter((tool): tool is Tool => tool.effect === "read");

export const executorTools = (state: State, run: Run): (Tool | Action)[] =>
  toolsFor(run.job, run.shell, run.outside, activeMilestone(state).tools);

/** The prompt of whichever role has the floor, without its live turns. */
export function frameOf(state: State, run: Run): Frame {
  const guidance = (role: Role) => run.redact(guidanceText(run.guidance, run.sizes(role).resultChars));
  const { steering } = state;
  const situation = { ...state, steering: openingNotes(steering, state.window) };
  if (state.planning) {
    const opening = plannerOpening(
      situation,
      state.planning,
      toolNames(run.job, run.outside),
      guidance("planner"),
      run.sizes("planner"),
    );
    return { role: "planner", opening, steering, tools: [...readingTools(run), submitPlan] };
  }
  return {
    role: "executor",
    opening: executorOpening(situation, activeMilestone(state), guidance("executor"), run.sizes("executor")),
    steering,
    reminder: stepsWarning(stepsLeft(run.budget, run.ledger.spent, state.turn.steps)),
    tools: [...executorTools(state, run), ...controlsFor(state.job, run.outside)],
  };
}

/**
 * One answer from whichever role has the floor. A prompt that is refused even without its live turns is tried once
 * more, without the summaries and the evidence that its opening carries from earlier turns.
 */
export async function takeTurn(
  state: State,
  run: Run,
): Promise<{ update: Update & Pick<State, "window">; answer?: Answer }> {
  const frame = frameOf(state, run);
  const { window, answer, refusal } = await converse(run, frame, state.window);
  if (!refusal) return { update: { window }, answer };

  const { planning } = state;
  const cleared = {
    knowledge: onlyActions(state.knowledge),
    planning: planning && "evidence" in planning ? { ...planning, evidence: SET_ASIDE } : planning,
  };
  const bare = frameOf({ ...state, ...cleared }, run);
  const again =
    bare.opening.brief !== frame.opening.brief &&
    (await converse(run, { ...bare, reminder: notes.earlierWorkSetAside }, window));
  if (!again || again.refusal) throw refusedCall(run.model(frame.role), refusal);
  return { update: { ...cleared, window: again.window }, answer: again.answer };
}
