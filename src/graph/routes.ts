import { END } from "@langchain/langgraph";
import { isWithChildren } from "../plan/children.js";
import { isGroup } from "../plan/milestone.js";
import { currentMilestone } from "../plan/plan.js";
import type { State } from "../state.js";
import { awaitsFirstRun } from "../state-access.js";

export type NodeName =
  | "planner"
  | "executor"
  | "tools"
  | "delegate"
  | "verifier"
  | "reviewer"
  | "compactor"
  | "dispatcher"
  | "compensator"
  | "human"
  | "reporter";

/** Picks the next node from state alone, so a resume, a replay and an edited state are all routed alike. */
export function route(state: State): NodeName {
  const { status, waiting, turn, planning, plan, window, effects, delegation, review } = state;
  if (status === "complete") return "reporter";
  if (waiting[0]) return waiting[0].kind === "stopped" ? "reporter" : "human";
  if (status !== "running") return "reporter";
  if (effects.undo) return "compensator";
  if (state.formerJob && turn.phase !== "calling") return "planner";
  if (awaitsFirstRun(state)) return "verifier";
  if (planning) return window.fold ? "compactor" : "planner";
  if (review && !review.verdict) return "reviewer";

  const milestone = currentMilestone(plan);
  if (!milestone) return "verifier";
  if (delegation) return "delegate";
  if (turn.phase === "calling") return "tools";
  if (turn.phase === "verifying") return "verifier";
  if (window.fold) return "compactor";
  if (isWithChildren(milestone)) return "dispatcher";
  return milestone.status === "pending" || milestone.recheck || isGroup(milestone) ? "verifier" : "executor";
}

/** Input to a thread that has started is a message from the owner, never a new job. */
export const fromStart = (state: State): "planner" | "human" => (state.version === 0 ? "planner" : "human");

/** After an invalid decision, `human` asks again without going through the reporter. */
export const fromHuman = (state: State): NodeName =>
  state.waiting.length > 0 && state.status !== "complete" ? "human" : route(state);

export const fromReporter = (state: State): "human" | typeof END =>
  state.status === "complete" || state.status === "cancelled" ? END : "human";
