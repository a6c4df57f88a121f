import { storable } from "../base/text.js";
import type { Query } from "./database.js";

export interface Spent {
  steps: number;
  tokens: number;
  /** The input of the settled calls, and how much of it was read from a provider's cache. */
  inputTokens: number;
  cachedTokens: number;
  /** The cost of the calls whose price is known. */
  cost: number;
  /** Some call had no known price, so `cost` is not the whole. */
  unpriced: boolean;
  timeMs: number;
}

const TOTALS = `steps, tokens, cost::float8, unpriced, time_ms as "timeMs",
  input_tokens as "inputTokens", cached_tokens as "cachedTokens"`;

export async function readSpent(query: Query, thread: string): Promise<Spent> {
  const [row] = await query<Spent>(`select ${TOTALS} from longhaul.threads where id = $1`, [thread]);
  return row as Spent;
}

export interface Charge {
  input: number;
  cached: number;
  output: number;
  cost: number | null;
}

/** A child's `own` totals are part of its parent's. For any other thread, `own` and `shared` are the same. */
export interface Spending {
  own: Spent;
  /** The totals that the budget is checked against. They omit other threads' reservations for calls in flight. */
  shared: Spent;
}

export async function readSpending(query: Query, thread: string): Promise<Spending> {
  const [row] = await query<{ spending: Spending }>("select longhaul.spending($1) as spending", [thread]);
  return row?.spending as Spending;
}

export interface CallToReserve {
  id: string;
  role: string;
  model: string;
  most: Charge;
}

export interface Reserving {
  granted: boolean;
  /** How long the provider has asked the family to wait. */
  waitMs: number;
  spending: Spending;
}

/** Reserves the call if the limits allow it. @param query `Lease.query`, which supplies the thread and lease. */
export async function reserveCall(
  query: Query,
  { id, role, model, most }: CallToReserve,
  limits: { steps: number; tokens: number; cost?: number },
): Promise<Reserving> {
  const [row] = await query<Reserving>(
    `select granted, wait_ms as "waitMs", spending from longhaul.reserve($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
    [id, role, storable(model), most.input, most.output, most.cost, limits.steps, limits.tokens, limits.cost],
  );
  return row as Reserving;
}

/** Replaces a call's reservation with what it used. @param query As for `reserveCall`. */
export async function settleCall(
  query: Query,
  id: string,
  reserved: Charge,
  used: Charge,
  steps: number,
): Promise<Spending> {
  const [row] = await query<{ spending: Spending }>(
    "select longhaul.settle($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) as spending",
    [
      ...[id, used.input, used.cached, used.output, used.cost],
      ...[reserved.input + reserved.output, reserved.cost, steps],
    ],
  );
  return row?.spending as Spending;
}

const OPEN = "not settled and not lost";

/** Marks the thread's own open calls as lost. They stay charged at their reservation. @param query `Lease.query`. */
export async function loseOpenCalls(query: Query): Promise<void> {
  await query(
    `update longhaul.spend set lost = true
     where thread_id = (select coalesce(parent, id) from longhaul.threads where id = $1) and ${OPEN}
       and coalesce(child, thread_id) = $1 and (select longhaul.fence($1, $2))`,
  );
}

export interface Reserved {
  tokens: number;
  cost: number;
}

/** SQL for the `Reserved` of the thread that is aliased as `t`. A parent's amount includes its children's. */
export const RESERVED = `(
  select json_build_object('tokens', coalesce(sum(input_tokens + output_tokens), 0), 'cost', coalesce(sum(cost), 0))
  from longhaul.spend where thread_id = coalesce(t.parent, t.id) and (t.parent is null or child = t.id) and ${OPEN})`;

/** Returns the thread's totals without the calls in flight, and those calls' reservations, as of one instant. */
export async function readSpentAndReserved(query: Query, thread: string): Promise<[Spent, Reserved]> {
  const [row] = await query<Spent & { reserved: Reserved }>(
    `select ${TOTALS}, ${RESERVED} as reserved from longhaul.threads t where id = $1`,
    [thread],
  );
  const { reserved, ...all } = row as NonNullable<typeof row>;
  return [{ ...all, tokens: all.tokens - reserved.tokens, cost: all.cost - reserved.cost }, reserved];
}

export interface SpendLine {
  role: string;
  model: string;
  calls: number;
  /** Calls whose outcome was lost, and which stay charged at their reservation. */
  unsettled: number;
  tokens: number;
  /** The input of the settled calls. */
  inputTokens: number;
  cachedTokens: number;
  cost: number | null;
}

/** @param isLive Leaves out the calls in flight. */
export function spendByRole(query: Query, thread: string, isLive: boolean): Promise<SpendLine[]> {
  return query<SpendLine>(
    `select role, model, count(*)::int as calls, (count(*) filter (where not settled))::int as unsettled,
            sum(input_tokens + output_tokens) as tokens, sum(cost)::float8 as cost,
            coalesce(sum(input_tokens) filter (where settled), 0) as "inputTokens", sum(cached_tokens) as "cachedTokens"
     from longhaul.spend where thread_id = $1 and not ($2 and ${OPEN})
     group by role, model order by min(at)`,
    [thread, isLive],
  );
}

export interface StepSpend {
  step: number;
  /** The size of the step's prompt, in tokens. */
  context: number;
  /** The thread's totals after the step. `cost` is null if this call had no price. */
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

/** A fork's totals before its first call, which it took over from its parent. */
export async function inheritedSpend(query: Query, thread: string) {
  const [row] = await query<{ steps: number; tokens: number; cost: number }>(
    `select coalesce(steps_before, steps) as steps, coalesce(tokens_before, tokens) as tokens, coalesce(cost_before, cost::float8) as cost
     from longhaul.threads t left join lateral (
       select steps_before, tokens_before, cost_before from longhaul.spend where thread_id = t.id order by steps_before, at limit 1) first on true
     where id = $1`,
    [thread],
  );
  return row;
}

/** What the call that made this step used. */
export async function spendOfStep(query: Query, thread: string, step: number) {
  const [row] = await query<{ tokens: number; cost: number | null }>(
    `select input_tokens + output_tokens as tokens, cost::float8 from longhaul.spend
     where thread_id = $1 and steps_before = $2 - 1 and role = 'executor' and settled and child is null order by at desc limit 1`,
    [thread, step],
  );
  return row;
}
