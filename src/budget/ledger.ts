import { randomUUID } from "node:crypto";
import type { Lease } from "../db/lease.js";
import { loseOpenCalls, readSpending, reserveCall, type Spending, type Spent, settleCall } from "../db/spend.js";
import type { Budget } from "../job/schema.js";
import type { Usage } from "../models/chat.js";
import type { Model, Role } from "../models/resolve.js";

export interface Reservation {
  /** Replaces the reserved amount with the real one. A reservation that is never settled stays charged. */
  settle(usage: Usage, isStep: boolean): Promise<void>;
  /** Says that the call has ended, and that what it used is unknown. */
  lose(): Promise<void>;
}

/** One row per model call, outside the checkpoints: money that was spent stays spent when a thread goes back. */
export class SpendLedger {
  constructor(
    private readonly lease: Lease,
    private spending: Spending,
  ) {}

  get spent(): Spent {
    return { ...this.spending.own, timeMs: this.lease.timeMs };
  }

  /** The spend that counts against the budget, as last read. For a child, it includes its parent's and siblings'. */
  get shared(): Spent {
    return this.spending.shared;
  }

  /** Reads what children have spent meanwhile. */
  async refresh(): Promise<void> {
    await this.lease.flush();
    this.spending = await readSpending(this.lease.db.query, this.lease.thread);
  }

  /** Reserves the most that a call can cost, before it is made. If it cannot be made now, returns the minimum wait. */
  async reserve(role: Role, model: Model, most: Usage, budget: Budget): Promise<Reservation | { waitMs: number }> {
    const id = randomUUID();
    const priced = (usage: Usage) => ({ ...usage, cost: model.price?.(usage) ?? null });
    const reserved = priced(most);
    const call = { id, role, model: model.name, most: reserved };
    const { granted, waitMs, spending } = await reserveCall(this.lease.query, call, budget);
    this.spending = spending;
    if (!granted) return { waitMs };
    return {
      lose: () => loseOpenCalls(this.lease.query),
      settle: (usage, isStep) => {
        const used = priced(usage);
        const settled = (totals: Spent) => ({
          ...totals,
          steps: totals.steps + Number(isStep),
          tokens: totals.tokens + used.input + used.output - reserved.input - reserved.output,
          cost: totals.cost + (used.cost ?? 0) - (reserved.cost ?? 0),
        });
        this.spending = { own: settled(this.spending.own), shared: settled(this.spending.shared) };
        return this.lease.writeInBackground(async (query) => {
          this.spending = await settleCall(query, id, reserved, used, Number(isStep));
        });
      },
    };
  }
}
