import { Stop, UsageError } from "../base/errors.js";
import { plural } from "../base/text.js";
import type { Reserved, Spent } from "../db/spend.js";
import type { Budget } from "../job/schema.js";
import { durationMs, formatDuration } from "../job/units.js";
import { dearestUsage, type Price } from "../models/prices.js";

/** A reply limited to less than this is unlikely to be of use. */
const MIN_OUTPUT_TOKENS = 256;

export type Limit = "steps" | "tokens" | "cost" | "time" | "deadline";

/** The most output that the budget can still pay for on top of this input, or the limit that forbids the call. */
export function affordableOutput(
  budget: Budget,
  spent: Spent,
  call: { inputTokens: number; maxOutputTokens: number; price: Price | undefined },
): number | "tokens" | "cost" {
  const least = Math.min(MIN_OUTPUT_TOKENS, call.maxOutputTokens);
  let most = Math.min(call.maxOutputTokens, Math.floor(budget.tokens - spent.tokens - call.inputTokens));
  if (most < least) return "tokens";
  if (budget.cost === undefined) return most;

  const left = budget.cost - spent.cost;
  const fits = (output: number) => call.price && call.price(dearestUsage(call.price, call.inputTokens, output)) <= left;
  while (most > least && !fits(most)) most = Math.max(least, Math.floor(most * 0.8));
  return fits(most) ? most : "cost";
}

/** How long the thread may still run, and which limit ends it. */
export function timeLeft(budget: Budget, spent: Spent, now: number): { ms: number; limit: "time" | "deadline" } {
  const running = durationMs(budget.time) - spent.timeMs;
  const untilDeadline = budget.deadline ? Date.parse(budget.deadline) - now : Number.POSITIVE_INFINITY;
  return untilDeadline < running ? { ms: untilDeadline, limit: "deadline" } : { ms: running, limit: "time" };
}

export const hasTimeLeft = (run: { budget: Budget; ledger: { spent: Spent }; signal: AbortSignal }): boolean =>
  !run.signal.aborted && timeLeft(run.budget, run.ledger.spent, Date.now()).ms > 0;

/** The steps that the current attempt may still take: its own allowance, within the job's. */
export function stepsLeft(budget: Budget, spent: Spent, attemptSteps: number): number {
  return Math.min(budget.milestone_steps - attemptSteps, budget.steps - spent.steps);
}

export const formatCost = (cost: number, currency: string): string =>
  `${cost.toLocaleString("en-US", { maximumFractionDigits: cost < 1 ? 4 : 2 })} ${currency}`;

export const describeReserved = ({ tokens, cost }: Reserved, currency: string): string =>
  `${plural(tokens, "token")}${cost > 0 ? ` and ${formatCost(cost, currency)}` : ""} reserved for the call in flight`;

export const cacheShare = (cached: number, input: number): string =>
  `${input > 0 ? Math.floor((100 * cached) / input) : 0}% of input from the cache`;

/** @param detail What the budget could not cover, if that is more than another call. */
export function halt(limit: Limit, budget: Budget, detail = ""): Stop {
  const reasons: Record<Limit, string> = {
    steps: `The budget of ${plural(budget.steps, "step")} is spent.`,
    tokens: `The budget of ${budget.tokens.toLocaleString("en-US")} tokens cannot cover another call.`,
    cost: `The cost budget of ${formatCost(budget.cost ?? 0, budget.currency)} cannot cover another call.`,
    time: `The time budget of ${budget.time} is spent.`,
    deadline: `The deadline, ${budget.deadline}, has passed.`,
  };
  return new Stop("halted", `${reasons[limit]} ${detail}`.trim(), { raise: suggestRaise(limit, budget) });
}

function suggestRaise(limit: Limit, budget: Budget): string {
  if (limit === "deadline") return `deadline=${new Date(Date.now() + 86_400_000).toISOString().slice(0, 16)}Z`;
  if (limit === "time") return `time=${Math.ceil((durationMs(budget.time) * 2) / 60_000)}m`;
  return `${limit}=${(budget[limit] || 0.5) * 2}`;
}

/** Throws if one of these new totals is below what has been spent. */
export function assertAboveSpent(budget: Budget, keys: string[], spent: Spent): void {
  const limits = {
    steps: [budget.steps < spent.steps, plural(spent.steps, "step")],
    tokens: [budget.tokens < spent.tokens, plural(spent.tokens, "token")],
    cost: [(budget.cost ?? spent.cost) < spent.cost, formatCost(spent.cost, budget.currency)],
    time: [durationMs(budget.time) < spent.timeMs, formatDuration(Math.ceil(spent.timeMs / 1000) * 1000)],
  };
  for (const [key, [isBelow, used]] of Object.entries(limits)) {
    if (isBelow && keys.includes(key))
      throw new UsageError(`A budget is a total, and ${key}=${budget[key as Limit]} is below what is spent: ${used}.`);
  }
}

/** The limits that leave no room for more work. */
export function usedUp(budget: Budget, spent: Spent, now: number): Limit[] {
  const isUsedUp: Record<Limit, boolean> = {
    steps: spent.steps >= budget.steps,
    tokens: spent.tokens >= budget.tokens,
    cost: spent.cost >= (budget.cost ?? Number.POSITIVE_INFINITY),
    time: spent.timeMs >= durationMs(budget.time),
    deadline: budget.deadline !== undefined && now >= Date.parse(budget.deadline),
  };
  return (Object.keys(isUsedUp) as Limit[]).filter((limit) => isUsedUp[limit]);
}

/** The budgets that are 80% spent. Each is named with its total, so that a raised budget is announced again. */
export function nearlySpent(budget: Budget, spent: Spent): string[] {
  const shares = {
    steps: spent.steps / budget.steps,
    tokens: spent.tokens / budget.tokens,
    cost: spent.cost / (budget.cost ?? Number.POSITIVE_INFINITY),
    time: spent.timeMs / durationMs(budget.time),
  };
  return Object.entries(shares).flatMap(([key, share]) => (share >= 0.8 ? `${key}=${budget[key as Limit]}` : []));
}
