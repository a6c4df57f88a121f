import { randomUUID } from "node:crypto";
import { storable } from "../base/text.js";
import type { Query } from "../db/database.js";
import type { Lease } from "../db/lease.js";
import type { Usage } from "../models/chat.js";
import type { Model, Role } from "../models/resolve.js";
import type { Spent } from "./budget.js";

const TOTALS = `steps, tokens, threads.cost::float8, unpriced, time_ms as "timeMs"`;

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
    await this.#write(
      `with call as (
         insert into longhaul.spend (id, thread_id, role, model, input_tokens, output_tokens, cost)
         select $3, $1, $4, $5, $6, $7, $8 where longhaul.fence($1, $2) on conflict do nothing
         returning input_tokens + output_tokens as added, cost as paid)
       update longhaul.threads
       set tokens = tokens + added, cost = cost + coalesce(paid, 0), unpriced = unpriced or paid is null
       from call where id = $1 returning ${TOTALS}`,
      [id, role, storable(model.name), most.input, most.output, reservedCost],
    );
    return {
      settle: (usage, isStep) =>
        this.#write(
          `with call as (
             update longhaul.spend
             set settled = true, input_tokens = $4, cached_tokens = $5, output_tokens = $6, cost = $7
             where id = $3 and not settled and longhaul.fence($1, $2)
             returning input_tokens + output_tokens - $8 as added, cost - $9 as paid)
           update longhaul.threads set tokens = tokens + added, cost = cost + coalesce(paid, 0), steps = steps + $10
           from call where id = $1 returning ${TOTALS}`,
          [
            ...[id, usage.input, usage.cached, usage.output, model.price?.(usage) ?? null],
            ...[most.input + most.output, reservedCost, Number(isStep)],
          ],
        ),
    };
  }

  /** A statement that is sent again after a lost connection changes nothing the second time, and returns no row. */
  async #write(sql: string, values: unknown[]): Promise<void> {
    const [totals] = await this.lease.query<Spent>(sql, values);
    this.totals = totals ?? (await readSpent(this.lease.db.query, this.lease.thread));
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
