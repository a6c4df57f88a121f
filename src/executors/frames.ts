import { stepsLeft } from "../budget/limits.js";
import { converse, type Frame } from "../context/conversation.js";
import { onlyActions } from "../context/knowledge.js";
import { executorOpening, OWN_RULES, stepsWarning } from "../context/prompts/executor.js";
import { guidanceText } from "../context/prompts/guidance.js";
import { notes } from "../context/prompts/notes.js";
import { plannerOpening } from "../context/prompts/planner.js";
import type { Opening, Situation } from "../context/prompts/shared.js";
import { SET_ASIDE } from "../context/set-aside.js";
import { openingNotes } from "../context/steering.js";
import { refusedCall } from "../model-calls/ask.js";
import type { Answer } from "../models/chat.js";
import type { Role } from "../models/resolve.js";
import { plannersChecks } from "../plan/authors.js";
import { settledKeys } from "../plan/revise.js";
import type { RunContext, Using } from "../run/context.js";
import type { State, Update } from "../state.js";
import { activeMilestone } from "../state-access.js";
import type { Action } from "../tools/action.js";
import { disputeCheck, submitPlan } from "../tools/control.js";
import { recallTool } from "../tools/recall.js";
import type { Signature, Tool } from "../tools/tool.js";
import { controlsFor, toolNames, toolsFor } from "../tools/toolbox.js";
import { readingTools } from "./reading.js";

export const executorTools = (state: State, run: Using<"job" | "outside" | "checkout">): (Tool | Action)[] =>
  toolsFor(run.job, run.checkout.shell, run.outside, activeMilestone(state).tools);

export function executorControls(state: State, run: Using<"outside">): Signature[] {
  const canDispute = plannersChecks(state.job, activeMilestone(state)).length > 0;
  return [...controlsFor(state.job, run.outside), ...(canDispute ? [disputeCheck] : [])];
}

const guidanceFor = (run: RunContext, role: Role) =>
  run.redact(guidanceText(run.folder.guidance, run.sizes(role).documentChars));

function situationOf(state: State, { budget }: RunContext): Situation {
  return { ...state, job: { ...state.job, budget }, steering: openingNotes(state.steering, state.window) };
}

export function openingOf(state: State, run: RunContext, rules: string): Opening {
  const setting = { rules, guidance: guidanceFor(run, "executor"), actsOutside: run.outside.length > 0 };
  return executorOpening(situationOf(state, run), activeMilestone(state), setting, run.sizes("executor"));
}

/** Leaves out `recall` while it could find nothing: no turns have been folded away, and no facts are remembered. */
function worthOffering(tools: Signature[], { knowledge }: State, run: Using<"folder">): Signature[] {
  const { prose, receipts, deadEnds } = knowledge;
  const hasPast = prose !== "" || receipts.length > 0 || deadEnds.length > 0 || run.folder.hasFacts;
  return tools.filter((tool) => hasPast || tool !== recallTool);
}

/** The prompt of whichever is at work, the planner or the executor, without its live turns. */
export function frameOf(state: State, run: RunContext): Frame {
  const { steering } = state;
  if (state.planning) {
    const opening = plannerOpening(
      situationOf(state, run),
      state.planning,
      toolNames(run.job, run.outside),
      guidanceFor(run, "planner"),
      run.sizes("planner"),
    );
    return {
      role: "planner",
      opening,
      steering,
      tools: [
        ...worthOffering(readingTools(run), state, run),
        { ...submitPlan, unshown: settledKeys({ ...state.job, budget: run.budget }, state.plan) },
      ],
    };
  }
  return {
    role: "executor",
    opening: openingOf(state, run, OWN_RULES),
    steering,
    reminder: stepsWarning(stepsLeft(run.budget, run.ledger.shared, state.turn.steps)),
    tools: [...worthOffering(executorTools(state, run), state, run), ...executorControls(state, run)],
  };
}

/**
 * One answer from the planner or the executor, whichever is at work. A prompt that is refused even without its live
 * turns is tried once more, without the summaries and the evidence that its opening carries from earlier turns.
 */
export async function takeTurn(
  state: State,
  run: RunContext,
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
