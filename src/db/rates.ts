import type { Query } from "./database.js";

/** Network delays vary, so calls are spaced slightly further apart than the rate limit requires. */
const MARGIN = 1.02;

/**
 * Books the next free moment for a call, and returns the wait until then. Calls are spaced evenly, on the
 * database's clock, across every thread and process that uses the same key at the same endpoint.
 */
export async function bookCall(query: Query, account: string, perMinute: number): Promise<number> {
  const [row] = await query<{ wait: number }>(
    `insert into longhaul.rates as r values ($1, now() + make_interval(secs => $2))
     on conflict (account) do update set next_at = greatest(r.next_at, now()) + make_interval(secs => $2)
     returning (extract(epoch from next_at - now())::float8 - $2) * 1000 as wait`,
    [account, (60 / perMinute) * MARGIN],
  );
  return Math.max(0, Math.round(row?.wait ?? 0));
}

const FIRST_GAP_MS = 100;
const LONGEST_GAP_MS = 15_000;

/**
 * Makes all of a parent's children wait, and widens the gap between their calls. A refusal that arrives during the wait
 * belongs to an earlier call, so it does not widen the gap again.
 */
export async function slowChildrenDown(query: Query, parent: string, waitMs: number): Promise<void> {
  await query(
    `update longhaul.threads set (call_gap_ms, next_call_at) = (
       select gap, greatest(next_call_at, clock_timestamp() + greatest($2, 2 * gap) * interval '1 millisecond')
       from (select case when next_call_at > clock_timestamp() + call_gap_ms * interval '1 millisecond' then call_gap_ms
               else least(greatest(2 * call_gap_ms, ${FIRST_GAP_MS}), ${LONGEST_GAP_MS}) end as gap) as widened)
     where id = $1`,
    [parent, waitMs],
  );
}
