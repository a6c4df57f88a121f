import type { Query } from "./database.js";
import { parseBlob } from "./head.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";
import { UNFINISHED } from "./runs.js";
import { RESERVED, type Reserved } from "./spend.js";

/* Child threads work on a parent's items. A child is open from its creation until its parent retires it. */

/** For a `where` clause on `longhaul.threads`: the open children of the thread in `$1`. */
export const OPEN_CHILDREN = "parent = $1 and not retired";

export interface ChildRow<Waiting = unknown> {
  thread: string;
  /** The status in its head checkpoint. */
  status: string | null;
  live: boolean;
  /** The child has been offered to the workers, and no worker has finished running it. */
  queued: boolean;
  steps: number;
  tokens: number;
  /** Null if a call's price is unknown. */
  cost: number | null;
  /** The part of `tokens` and `cost` that is only reserved for a call in flight. */
  reserved: Reserved;
  /** JSON. */
  settings: string;
  waiting: Waiting[];
  /** The decisions that no run has acted on yet, as JSON, oldest first. */
  decisions: string[];
}

/** A parent's open children, as of one instant. */
export async function readChildren<Waiting>(query: Query, parent: string): Promise<ChildRow<Waiting>[]> {
  const rows = await query<Omit<ChildRow, "live" | "waiting"> & Ownership & { waiting: Buffer | null }>(
    `select t.id as thread, status, ${OWNERSHIP}, steps, tokens, case when not unpriced then cost::float8 end as cost, settings,
       ${RESERVED} as reserved,
       exists (select from longhaul.runs r where thread_id = t.id and ${UNFINISHED}) as queued,
       (select blob from longhaul.checkpoint_blobs
        where thread_id = t.id and checkpoint_ns = '' and channel = 'waiting' and version = head.version) as waiting,
       array(select body from longhaul.decisions
             where thread_id = t.id and coalesce(used_at = head.checkpoint_id, true) order by at) as decisions
     from longhaul.threads t left join lateral (
       select checkpoint_id, checkpoint->'channel_versions'->>'waiting' as version from longhaul.checkpoints
       where thread_id = t.id and t.status not in ('running', 'complete') order by seq desc limit 1) head on true
     where ${OPEN_CHILDREN}`,
    [parent],
  );
  return rows.map(({ owner, unexpired, waiting, ...row }) => ({
    ...row,
    live: isLive({ owner, unexpired }),
    waiting: waiting ? parseBlob(waiting) : [],
  }));
}

/** Lists all of a thread's children, including the retired ones. */
export async function listChildren(query: Query, parent: string): Promise<{ id: string; retired: boolean }[]> {
  return query("select id, retired from longhaul.threads where parent = $1", [parent]);
}

/** Does nothing if the id has been used. All three texts are JSON. */
export async function createChild(
  lease: Lease,
  id: string,
  { job, settings, assignment }: Record<"job" | "settings" | "assignment", string>,
): Promise<void> {
  await lease.query(
    `insert into longhaul.threads (id, parent, root, job, settings, assignment)
     select $3, id, coalesce(root, id), $4, $5, $6 from longhaul.threads where id = $1 and longhaul.fence($1, $2)
     on conflict do nothing`,
    [id, job, settings, assignment],
  );
}

export async function readAssignment(query: Query, child: string): Promise<string | undefined> {
  const sql = "select assignment from longhaul.threads where id = $1";
  return (await query<{ assignment: string | null }>(sql, [child]))[0]?.assignment ?? undefined;
}

/** Readies a child that is not running for its next run: with its parent's present job and settings, and no pause. */
export async function readyChild(lease: Lease, child: string, job: string, settings: string): Promise<void> {
  await lease.query(
    `update longhaul.threads set settings = $5, hold = nullif(hold, 'pause'),
       amended_job = case when amended_job is not null or job <> $4 then $4 end
     where id = $3 and ${OPEN_CHILDREN} and (select longhaul.fence($1, $2))`,
    [child, job, settings],
  );
}

/** Removes a child from the workers' queue. No worker may be running it. */
export async function withdrawChild(query: Query, child: string): Promise<void> {
  await query(`delete from longhaul.runs r where thread_id = $1 and ${UNFINISHED}`, [child]);
}

/** Allocates the change number that a child's actions will have in its parent. Undefined if it has no actions. */
export async function numberForActions(query: Query, child: string): Promise<number | undefined> {
  const [row] = await query<{ change: number }>(
    `select nextval('longhaul.effect_changes')::float8 as change
     where exists (select from longhaul.effects where thread_id = $1)`,
    [child],
  );
  return row?.change;
}

/**
 * Ends a child permanently, and moves its actions to its parent. Its lease number rises, which fences out any holder.
 * @param change The actions' change number. By default they get a new one, so the parent's branch sees them as new.
 */
export async function retireChild(lease: Lease, child: string, change?: number): Promise<void> {
  await lease.query(
    `with retired as (
       update longhaul.threads set retired = true, assignment = null, lease = lease + 1, owner = null,
         lease_expires_at = null, due_at = null
       where id = $3 and ${OPEN_CHILDREN} and (select longhaul.fence($1, $2)) returning id),
     runs as (delete from longhaul.runs r where thread_id in (select id from retired) and ${UNFINISHED}),
     folders as (delete from longhaul.folders where thread_id in (select id from retired)),
     calls as (update longhaul.spend set lost = true
       where thread_id = $1 and child in (select id from retired) and not settled and not lost),
     change as materialized (select coalesce($4::bigint, nextval('longhaul.effect_changes')) as number)
     update longhaul.effects set thread_id = $1, made = number, changed = number from change
     where thread_id in (select id from retired)`,
    [child, change],
  );
}

/** The lease of each of these threads that a live process holds. */
export async function liveLeases(query: Query, threads: string[]): Promise<Map<string, number>> {
  const rows = await query<Ownership & { id: string; lease: number }>(
    `select id, lease, ${OWNERSHIP} from longhaul.threads where id = any($1)`,
    [threads],
  );
  return new Map(rows.filter(isLive).map(({ id, lease }) => [id, lease]));
}
