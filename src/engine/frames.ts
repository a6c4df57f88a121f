import { executorOpening, stepsWarning } from "../context/prompts/executor.js";
import { plannerOpening } from "../context/prompts/planner.js";
import { guidanceText } from "../context/prompts/shared.js";
import { stepsLeft } from "../ledger/budget.js";
import type { Role } from "../models/resolve.js";
import { currentMilestone, type Milestone } from "../plan/plan.js";
import type { State } from "../state.js";
import type { Action } from "../tools/action.js";
import { submitPlan } from "../tools/control.js";
import type { Tool } from "../tools/tool.js";
import { controlsFor, toolNames, toolsFor } from "../tools/toolbox.js";
import type { Frame } from "./converse.js";
import type { Run } from "./run.js";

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
  if (state.planning) {
    const opening = plannerOpening(
      state,
      state.planning,
      toolNames(run.job, run.outside),
      guidance("planner"),
      run.sizes("planner"),
    );
    return { role: "planner", opening, tools: [...readingTools(run), submitPlan] };
  }
  const offered = executorTools(state, run).filter(({ effect }) => !(state.turn.mustAct && effect === "read"));
  return {
    role: "executor",
    opening: executorOpening(state, activeMilestone(state), guidance("executor"), run.sizes("executor")),
    closing: stepsWarning(stepsLeft(run.budget, run.ledger.spent, state.turn.steps)),
    tools: [...offered, ...controlsFor(state.job, run.outside)],
  };
}
