import { randomUUID } from "node:crypto";
import type { Lease } from "../db/lease.js";
import { loseOpenCalls, reserveCall, type Spent, settleCall } from "../db/spend.js";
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
    private totals: Spent,
  ) {}

  get spent(): Spent {
    return { ...this.totals, timeMs: this.lease.timeMs };
  }

  /** Charges the most that a call can cost, before it is made. */
  async reserve(role: Role, model: Model, most: Usage): Promise<Reservation> {
    const id = randomUUID();
    const priced = (usage: Usage) => ({ ...usage, cost: model.price?.(usage) ?? null });
    const reserved = priced(most);
    this.totals = await reserveCall(this.lease.query, id, role, model.name, reserved);
    return {
      lose: () => loseOpenCalls(this.lease.query),
      settle: (usage, isStep) => {
        const used = priced(usage);
        const { steps, tokens, cost } = this.totals;
        this.totals = {
          ...this.totals,
          steps: steps + Number(isStep),
          tokens: tokens + used.input + used.output - reserved.input - reserved.output,
          cost: cost + (used.cost ?? 0) - (reserved.cost ?? 0),
        };
        return this.lease.writeInBackground(async (query) => {
          this.totals = await settleCall(query, id, reserved, used, Number(isStep));
        });
      },
    };
  }
}
