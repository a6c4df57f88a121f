import { plural } from "../base/text.js";
import type { Spent } from "../db/spend.js";
import type { Budget } from "../job/schema.js";
import { durationMs, formatDuration } from "../job/units.js";
import { isGroup, type Milestone, type Share } from "../plan/milestone.js";
import { ancestors, childrenOf, type Plan } from "../plan/plan.js";
import { formatCost } from "./limits.js";

/* A share keeps one branch of the plan from spending what the others need. Only the job's budget is hard. */

/** An `expand` or `for_each` milestone weighs as much as this many plain ones. */
const GROUP_WEIGHT = 10;

const weightOf = (milestone: Milestone) => (isGroup(milestone) ? GROUP_WEIGHT : 1);

/** A milestone's part of the remaining budget, given as the thread's totals at which that part is used up. */
export function shareFor(plan: Plan, milestone: Milestone, budget: Budget, spent: Spent, now: number): Share {
  const fraction = [milestone, ...ancestors(plan, milestone)].reduce((product, each) => {
    const open = childrenOf(plan, each.parent).filter(({ status }) => status !== "done");
    return (product * weightOf(each)) / open.reduce((sum, sibling) => sum + weightOf(sibling), 0);
  }, 1);
  const upTo = (used: number, total: number) => used + Math.max(0, total - used) * fraction;
  return {
    steps: Math.ceil(upTo(spent.steps, budget.steps)),
    tokens: Math.ceil(upTo(spent.tokens, budget.tokens)),
    timeMs: Math.ceil(upTo(spent.timeMs, durationMs(budget.time))),
    ...(budget.cost !== undefined && { cost: upTo(spent.cost, budget.cost) }),
    ...(budget.deadline && { deadline: new Date(upTo(now, Date.parse(budget.deadline))).toISOString() }),
  };
}

/** Returns the name of a limit of the share that has been exceeded, if any has. */
export function overrun(share: Share, spent: Spent, now: number): string | undefined {
  const over = {
    steps: spent.steps > share.steps,
    tokens: spent.tokens > share.tokens,
    money: spent.cost > (share.cost ?? Number.POSITIVE_INFINITY),
    time: spent.timeMs > share.timeMs || now > Date.parse(share.deadline ?? ""),
  };
  return Object.entries(over).find(([, isOver]) => isOver)?.[0];
}

export function describeShare(share: Share, spent: Spent, currency: string): string {
  const parts = [
    plural(share.steps - spent.steps, "step"),
    plural(Math.round(share.tokens - spent.tokens), "token"),
    share.cost !== undefined && formatCost(share.cost - spent.cost, currency),
    formatDuration(Math.ceil((share.timeMs - spent.timeMs) / 60_000) * 60_000),
  ];
  return `Its share of the budget is ${parts.filter(Boolean).join(", ")}${share.deadline ? `, until ${share.deadline}` : ""}.`;
}
