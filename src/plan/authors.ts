import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import type { Milestone } from "./milestone.js";
import { isItem } from "./milestone.js";
import type { Plan } from "./plan.js";
import { checkKey, isAmong } from "./plan.js";

/* Tells who wrote each check. A model's check never overrides the owner's. */

export const ownersChecks = (job: Job): Check[] => [
  ...job.done_when,
  ...job.invariants,
  ...(job.milestones ?? []).flatMap(({ checks }) => checks),
];

/** A planner's check that is identical to one of the owner's counts as the owner's. */
export const isOwners = (job: Job, check: Check): boolean => isAmong(ownersChecks(job), check);

/** The milestone's checks that the planner wrote, which can be dropped. An item has none, as its group owns them. */
export const plannersChecks = (job: Job, milestone: Milestone): Check[] =>
  milestone.author === "planner" && !isItem(milestone) ? milestone.checks.filter((check) => !isOwners(job, check)) : [];

/** The plan without these checks of the planner's, wherever they are still to pass. */
export function withoutChecks(plan: Plan, keys: string[]): Plan {
  const stays = (check: Check) => !keys.includes(checkKey(check));
  return {
    ...plan,
    milestones: plan.milestones.map((milestone) =>
      milestone.status === "done" || milestone.author === "owner"
        ? milestone
        : { ...milestone, checks: milestone.checks.filter(stays) },
    ),
    proposed: { ...plan.proposed, done_when: plan.proposed.done_when.filter(stays) },
  };
}
