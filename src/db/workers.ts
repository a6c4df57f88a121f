import type { Query } from "./database.js";

/* Tracks which workers are alive and have free slots, so that a parent offers children only if they will run. */

const GONE_AFTER_SECONDS = 10;

export async function announceRoom(query: Query, worker: string, room: number): Promise<void> {
  await query(
    `with gone as (delete from longhaul.workers where seen_at < now() - interval '1 hour' and id <> $1)
     insert into longhaul.workers values ($1, $2, now()) on conflict (id) do update set room = $2, seen_at = now()`,
    [worker, room],
  );
}

/** Counts the workers' free slots, minus the runs that wait for one. @param except A worker to leave out. */
export async function roomAtWorkers(query: Query, except: string | undefined): Promise<number> {
  const [row] = await query<{ room: number }>(
    `select (sum(room) - (select count(*) from longhaul.runs where status = 'pending' and not_before <= now()))::int as room
     from longhaul.workers where id is distinct from $1 and seen_at > now() - make_interval(secs => $2)`,
    [except, GONE_AFTER_SECONDS],
  );
  return row?.room ?? 0;
}
