import type { StopStatus } from "./base/errors.js";
import type { PlanningReason } from "./context/prompts/planner.js";
import type { Window } from "./context/window.js";
import type { Plan } from "./plan/plan.js";
import type { Score } from "./plan/score.js";

export type Status = "running" | "complete" | "needs_human" | StopStatus;

/** The branch that a thread working on a copy builds in the user's repository. */
export interface Delivery {
  branch: string;
  /** The commit that the copy was made from, if there was one and it is known. */
  base: string | null;
  /** The branch's last commit, at first its base. */
  tip: string | null;
  /** The snapshot that `tip` stands for. */
  snapshot: string;
  /** The subject of a commit of the verified files that is still to be made. */
  due?: string;
}

export type Planning = PlanningReason & {
  turns: number;
  refusals: number;
  /** The proposal that the owner last rejected, with which the next proposal is compared. */
  sentBack?: Plan;
};

/** A question that a sub-agent is working on, in a conversation of its own. */
export interface Delegation {
  question: string;
  window: Window;
  replies: number;
}

/** A review of the whole diff, which has a conversation of its own. */
export interface Review {
  /** The snapshot under review. */
  snapshot: string;
  window: Window;
  replies: number;
  verdict?: { pass: boolean; reason: string };
}

/** The failed attempt that has got furthest since the last verified milestone. */
export interface Best {
  score: Score;
  /** A digest of the checks that gave the score. */
  checks: string;
  snapshot: string;
  /** The verified snapshot at the time of the attempt. It is the base for merging in the owner's later edits. */
  verified: string;
  /** How the attempt failed, in words that the model may see. */
  failure: string;
}
