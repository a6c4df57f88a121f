import { randomUUID } from "node:crypto";
import { storable } from "../base/text.js";
import type { Query } from "../db/database.js";
import type { Lease } from "../db/lease.js";
import type { Usage } from "../models/chat.js";
import type { Model, Role } from "../models/resolve.js";
import type { Spent } from "./budget.js";

const TOTALS = `steps, tokens, cost::float8, unpriced, time_ms as "timeMs"`;

export async function readSpent(query: Query, thread: string): Promise<Spent> {
  const [row] = await query<Spent>(`select ${TOTALS} from longhaul.threads where id = $1`, [thread]);
  return row as Spent;
}

export interface Reservation {
  /** Replaces the reserved amount with the real one. A reservation that is never settled stays charged. */
  settle(usage: Usage, isStep: boolean): Promise<void>;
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
    const reservedCost = model.price?.(most) ?? null;
    const reserved = most.input + most.output;
    await this.#write(this.lease.query, "reserve($1, $2, $3, $4, $5, $6, $7, $8)", [
      ...[id, role, storable(model.name), most.input, most.output, reservedCost],
    ]);
    const settle = (query: Query, usage: Usage, isStep: boolean) =>
      this.#write(query, "settle($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)", [
        ...[id, usage.input, usage.cached, usage.output, model.price?.(usage) ?? null],
        ...[reserved, reservedCost, Number(isStep)],
      ]);
    return {
      settle: (usage, isStep) => {
        this.totals = { ...this.totals, steps: this.totals.steps + Number(isStep) };
        return this.lease.behind((query) => settle(query, usage, isStep));
      },
    };
  }

  async #write(query: Query, call: string, values: unknown[]): Promise<void> {
    const [totals] = await query<Spent>(`select ${TOTALS} from longhaul.${call}`, values);
    this.totals = totals as Spent;
  }
}

export interface SpendLine {
  role: Role;
  model: string;
  calls: number;
  /** Calls whose outcome was lost, and which stay charged at their reservation. */
  unsettled: number;
  tokens: number;
  cost: number | null;
}

export function spendByRole(query: Query, thread: string): Promise<SpendLine[]> {
  return query<SpendLine>(
    `select role, model, count(*)::int as calls, (count(*) filter (where not settled))::int as unsettled,
            sum(input_tokens + output_tokens) as tokens, sum(cost)::float8 as cost
     from longhaul.spend where thread_id = $1 group by role, model order by min(at)`,
    [thread],
  );
}
