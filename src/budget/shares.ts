import type { Spent } from "../db/spend.js";
import type { Totals } from "../job/settings.js";
import { durationMs, formatDuration } from "../job/units.js";

/* These functions divide one budget among several threads. */

export type Amounts = Pick<Spent, "steps" | "tokens" | "cost" | "timeMs">;

export interface Member {
  spent: Amounts;
  /** Set while the thread runs: the totals that it may reach, which are reserved for it. */
  holds?: Partial<Totals>;
}

const KEYS = ["steps", "tokens", "cost", "timeMs"] as const;

const each = (value: (key: keyof Amounts) => number) =>
  Object.fromEntries(KEYS.map((key) => [key, value(key)])) as Amounts;

function asAmounts({ steps = 0, tokens = 0, cost = 0, time }: Partial<Totals> = {}): Amounts {
  return { steps, tokens, cost, timeMs: time === undefined ? 0 : durationMs(time) };
}

/** Returns the budget that is neither spent nor reserved. Without a cost limit, the free cost is infinite. */
export function freeOf(total: Totals, members: Member[]): Amounts {
  const limits = asAmounts({ ...total, cost: total.cost ?? Infinity });
  const used = members.map(({ spent, holds }) => each((key) => Math.max(spent[key], asAmounts(holds)[key])));
  return each((key) =>
    Math.max(
      0,
      used.reduce((left, amounts) => left - amounts[key], limits[key]),
    ),
  );
}

export const isUsedUp = (free: Amounts): boolean => KEYS.some((key) => free[key] <= 0);

/** The totals for one run of a thread: what it has spent, and its part of what is free. A budget is never zero. */
export function totalsForRun(spent: Amounts, free: Amounts, ways: number): Totals {
  const whole = (key: keyof Amounts) => Math.max(1, Math.floor(spent[key] + Math.ceil(free[key] / ways)));
  const cost = Math.floor((spent.cost + free.cost / ways) * 1e6) / 1e6;
  return {
    ...{ steps: whole("steps"), tokens: whole("tokens"), cost: Number.isFinite(cost) ? cost : undefined },
    time: formatDuration(Math.max(1000, whole("timeMs") - (whole("timeMs") % 1000))),
  };
}
