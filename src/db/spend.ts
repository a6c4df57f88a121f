import { randomUUID } from "node:crypto";
import { storable } from "../base/text.js";
import type { Spent } from "../budget/limits.js";
import type { Usage } from "../models/chat.js";
import type { Model, Role } from "../models/resolve.js";
import type { Query } from "./database.js";
import type { Lease } from "./lease.js";

const TOTALS = `steps, tokens, cost::float8, unpriced, time_ms as "timeMs",
  input_tokens as "inputTokens", cached_tokens as "cachedTokens"`;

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
  /** Of the settled calls. */
  inputTokens: number;
  cachedTokens: number;
  cost: number | null;
}

export function spendByRole(query: Query, thread: string): Promise<SpendLine[]> {
  return query<SpendLine>(
    `select role, model, count(*)::int as calls, (count(*) filter (where not settled))::int as unsettled,
            sum(input_tokens + output_tokens) as tokens, sum(cost)::float8 as cost,
            coalesce(sum(input_tokens) filter (where settled), 0) as "inputTokens", sum(cached_tokens) as "cachedTokens"
     from longhaul.spend where thread_id = $1 group by role, model order by min(at)`,
    [thread],
  );
}

export interface StepSpend {
  step: number;
  /** The size of its prompt. */
  context: number;
  /** The thread's totals after it. `cost` is null if this call had no price. */
  tokens: number;
  cost: number | null;
}

/** At most `count` steps, evenly spaced, each found through the index. @param recent Takes the last `count`. */
export function sampleSteps(query: Query, thread: string, count: number, recent: boolean): Promise<StepSpend[]> {
  return query<StepSpend>(
    `with span as materialized (
       select greatest((select min(steps_before) from longhaul.spend where thread_id = $1), case when $3 then steps - $2::int end) as first,
         steps - 1 as last from longhaul.threads where id = $1),
     wanted as (select distinct (first + (last - first)::bigint * n / ($2::int - 1))::int as before from span, generate_series(0, $2::int - 1) n)
     select call.* from wanted, lateral (
       select steps_before + 1 as step, input_tokens as context, tokens_before + input_tokens + output_tokens as tokens,
         cost_before + cost::float8 as cost
       from longhaul.spend where thread_id = $1 and steps_before = wanted.before and role = 'executor' and settled
       order by at desc limit 1) call
     order by step`,
    [thread, count, recent],
  );
}
