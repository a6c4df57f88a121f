import { sameJson } from "../base/text.js";
import type { Job } from "../job/schema.js";
import { isForEach, isGroup, isParallel, type Milestone, newMilestone, type Written } from "./milestone.js";
import type { Plan } from "./plan.js";
import { sparingDoneItems } from "./revise.js";

export interface AmendedPlan {
  plan: Plan;
  /** The rest of the plan may not fit the amended job, so the planner must review it. */
  needsPlanner: boolean;
}

/** Whether the two jobs ask for different work, and not only for other means, such as a host or a model. */
export function asksForOtherWork(former: Job, job: Job): boolean {
  const work = ({ goal, done_when, invariants, milestones, workspace }: Job) => [
    ...[goal, done_when, invariants, milestones],
    ...[workspace.protect, workspace.freeze, workspace.hide],
  ];
  return !sameJson(work(former), work(job));
}

/**
 * Fits a plan to an amended job. An owner's milestone that is unchanged keeps its progress. If its checks have changed
 * it is checked again, and if its wording has changed it is worked on again.
 */
export function amendPlan(former: Job, job: Job, plan: Plan): AmendedPlan {
  if (plan.milestones.length === 0) return { plan, needsPlanner: false };
  const milestones = sameJson(former.milestones, job.milestones)
    ? plan.milestones
    : withOwnersMilestones(former, job, plan);
  const { done_when, protect, trust } = plan.proposed;
  // Clear the proposals that the owner has replaced, so that they do not return if the owner removes their setting.
  const proposed = {
    ...plan.proposed,
    done_when: job.done_when.length > 0 || (job.milestones && !former.milestones) ? [] : done_when,
    protect: job.workspace.protect ? [] : protect,
    ...(trust && { trust: job.workspace.trust ? [] : trust }),
  };
  const amended = { ...plan, milestones, proposed, replans: 0 };
  // The owner's own milestones are not replanned. But a new goal must reach a model, even if they are all done.
  const reachesNoModel = milestones.every(({ status, recheck }) => status === "done" || recheck);
  if (job.milestones) return { plan: amended, needsPlanner: former.goal !== job.goal && reachesNoModel };

  const lostItsChecks = former.done_when.length > 0 && job.done_when.length === 0;
  if (former.goal !== job.goal || former.milestones || lostItsChecks)
    return { plan: { ...amended, outdated: true }, needsPlanner: true };
  const unfinished = milestones.some(({ status }) => status !== "done");
  return { plan: amended, needsPlanner: unfinished && asksForOtherWork(former, job) };
}

function withOwnersMilestones(former: Job, job: Job, plan: Plan): Milestone[] {
  const written = job.milestones ?? [];
  const ids = new Set(written.map(({ id }) => id));
  const { leadingTo, rest } = splitAtOwners(plan);
  const planners = (some: Milestone[]) => some.filter(({ id }) => !ids.has(id));
  // Drop the planner's unfinished milestones, which were planned for the former job, and keep its finished ones.
  const history = planners(rest).filter(({ status, parent }) => status === "done" && parent === undefined);

  const owners = written.flatMap((now) => {
    const before = former.milestones?.find(({ id }) => id === now.id);
    const stretch = leadingTo.get(now.id) ?? [];
    const earlier = stretch.at(-1);
    if (!before || !earlier) return newMilestone(now, "owner");
    const { parallel, batch } = now;
    // A milestone that changes from parallel to serial restarts, because it cannot take over its running children.
    const keepsGoing = isParallel(now) || !(isForEach(earlier) && isParallel(earlier)) || earlier.status !== "active";
    if (!sameJson({ ...before, parallel, batch }, now) || !keepsGoing) return reopened(earlier, before, now);
    return [...planners(stretch.slice(0, -1)), sameJson(before, now) ? earlier : { ...earlier, parallel, batch }];
  });
  return former.milestones ? [...owners, ...history] : [...history, ...owners];
}

/** Groups each of the owner's milestones with what precedes it: its children, and milestones that the planner added. */
function splitAtOwners({ milestones }: Plan) {
  const leadingTo = new Map<string, Milestone[]>();
  let rest: Milestone[] = [];
  for (const milestone of milestones) {
    rest.push(milestone);
    if (milestone.author !== "owner" || milestone.parent !== undefined) continue;
    leadingTo.set(milestone.id, rest);
    rest = [];
  }
  return { leadingTo, rest };
}

function reopened(earlier: Milestone, before: Written, now: Written): Milestone {
  const { status, attempts, summary, since } = earlier;
  const fresh = { ...newMilestone(now, "owner"), attempts, since };
  const reworded = !sameJson([before.title, before.instructions], [now.title, now.instructions]);
  if (isForEach(fresh)) return { ...fresh, ...(!reworded && sparingDoneItems(earlier)) };
  if (status === "done" && !reworded && sameJson([before.minimize, before.maximize], [now.minimize, now.maximize]))
    return { ...fresh, status: "active", summary, recheck: true };
  return status === "active" && !isGroup(fresh) && !now.minimize && !now.maximize ? { ...fresh, status } : fresh;
}
