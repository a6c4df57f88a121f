import type { Query } from "./database.js";

/** Calls do not arrive exactly when they leave, so they are spaced a little wider than the limit asks. */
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
