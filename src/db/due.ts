import type { Query } from "./database.js";
import { OVERDUE_WITH_SECONDS_LEFT } from "./lease.js";

/*
 * Any process can ask for a worker without loading the queue: it marks the thread's row as due, and a worker moves the
 * mark into pg-boss. A mark on a thread that a live process holds stays there until the lease is free.
 */

export async function requestWorker(query: Query, thread: string, afterMs = 0): Promise<void> {
  await query("update longhaul.threads set due_at = least(due_at, now() + make_interval(secs => $2)) where id = $1", [
    thread,
    afterMs / 1000,
  ]);
}

export async function setAdoptable(query: Query, thread: string, adoptable: boolean): Promise<void> {
  await query("update longhaul.threads set adoptable = $2 where id = $1 and adoptable <> $2", [thread, adoptable]);
}

const BATCH = 200;
/** A thread with a queued run counts even if not yet adoptable, as a worker can die just after claiming it. */
const QUEUED = "exists (select from longhaul.runs where thread_id = t.id and status in ('pending', 'running'))";

/** Clears the marks, and says how long each thread is to wait. The same transaction must queue them. */
export function takeDue(query: Query): Promise<{ thread: string; seconds: number; orphaned: boolean }[]> {
  return query(
    `with due as (
       select id, due_at from longhaul.threads
       where due_at is not null and coalesce(lease_expires_at < now(), true)
       order by due_at limit ${BATCH} for no key update skip locked)
     update longhaul.threads t set due_at = null from due where t.id = due.id
     returning t.id as thread, t.owner is not null as orphaned,
       greatest(0, extract(epoch from due.due_at - now()))::float8 as seconds`,
  );
}

/**
 * Marks each thread whose lease has expired as due, once. Returns those with no queued run, such as a killed `longhaul
 * run`. The queue would redeliver a dead worker's job too, but only after all the waiting jobs.
 */
export async function markOrphans(query: Query): Promise<string[]> {
  const rows = await query<{ id: string; queued: boolean }>(
    `update longhaul.threads t set lease_expires_at = null, due_at = now() where id in (
       select id from longhaul.threads t where owner is not null and lease_expires_at < now() and (adoptable or ${QUEUED})
       limit ${BATCH} for no key update skip locked)
     returning id, ${QUEUED} as queued`,
  );
  return rows.filter(({ queued }) => !queued).map(({ id }) => id);
}

/** Counts the threads whose lease has missed a renewal. They will soon need a worker if their process is dead. */
export async function countOverdue(query: Query): Promise<number> {
  const sql = `select count(*)::int from longhaul.threads t
               where owner is not null and (adoptable or ${QUEUED}) and lease_expires_at < now() + make_interval(secs => $1)`;
  return Number((await query(sql, [OVERDUE_WITH_SECONDS_LEFT]))[0]?.count);
}

/** Whether a worker has work, or can expect some from a thread that workers have driven and that now waits. */
export async function expectsWork(query: Query): Promise<boolean> {
  const rows = await query(
    `select from longhaul.runs r join longhaul.threads t on t.id = r.thread_id
     where r.status in ('pending', 'running') or (t.adoptable and t.hold is null
       and (t.status = 'sleeping' or (t.status = 'needs_human' and t.updated_at > now() - interval '1 day'))) limit 1`,
  );
  return rows.length > 0;
}
