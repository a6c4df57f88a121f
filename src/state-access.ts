import { isOpinion } from "./job/check-kinds.js";
import type { Metric } from "./job/metric.js";
import type { Improvement } from "./plan/improvement.js";
import { metricOf } from "./plan/improvement.js";
import type { Milestone } from "./plan/milestone.js";
import { currentMilestone } from "./plan/plan.js";
import type { Files } from "./run/files.js";
import type { Calling } from "./run/turn.js";
import type { State, Update } from "./state.js";

/** A state, and the changes that a node has made to it so far. */
export class Draft {
  update: Update = {};

  constructor(private readonly start: State) {}

  get state(): State {
    return { ...this.start, ...this.update };
  }

  /** Returns all the changes. */
  apply(change: Update | undefined): Update {
    this.update = { ...this.update, ...change };
    return this.update;
  }
}

/* Accessors for the parts of the state that the router guarantees. Each throws if its part is missing. */

export function activeMilestone(state: State): Milestone {
  const milestone = currentMilestone(state.plan);
  if (!milestone) throw new Error("The plan has no open milestone.");
  return milestone;
}

export function filesOf(state: State): Files {
  if (!state.files) throw new Error("The workspace has no snapshot yet.");
  return state.files;
}

export function callingTurn({ turn }: State): Calling {
  if (turn.phase !== "calling") throw new Error("No reply's calls are being run.");
  return turn;
}

/** Whether the owner's checks are still to be tried, before a model writes the first plan. */
export const awaitsFirstRun = ({ job, planning, checking }: State): boolean =>
  planning?.why === "first" &&
  planning.turns === 0 &&
  !job.milestones &&
  checking.firstRun !== "done" &&
  [...job.done_when, ...job.invariants].some((check) => !isOpinion(check));

/** Returns the current milestone with its metric and its progress, once the metric has been measured. */
export function improvingOf({ job, plan, improvements }: State): Improving | undefined {
  const milestone = currentMilestone(plan);
  const metric = metricOf(job, milestone);
  const improvement = milestone?.status === "active" ? improvements[milestone.id] : undefined;
  return milestone && metric && improvement && { milestone, metric, improvement };
}

export interface Improving {
  milestone: Milestone;
  metric: Metric;
  improvement: Improvement;
}
