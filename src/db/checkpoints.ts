import { UsageError } from "../base/errors.js";
import { storable } from "../base/text.js";
import { type Branch, STRETCHES } from "./branches.js";
import type { Query } from "./database.js";

/* Queries on checkpoints that LangGraph's saver does not offer. */

/** The newest checkpoint that has this name or this id, on any branch. */
export async function findCheckpoint(query: Query, thread: string, point: string): Promise<string | undefined> {
  const [row] = await query<{ checkpoint_id: string }>(
    `select checkpoint_id from longhaul.checkpoints
     where thread_id = $1 and checkpoint_ns = '' and ${point.includes(":") ? "point" : "checkpoint_id"} = $2
     order by seq desc limit 1`,
    [thread, storable(point)],
  );
  return row?.checkpoint_id;
}

/** Like `findCheckpoint`, but searches only these stretches, which may belong to several threads. */
export async function findCheckpointIn(query: Query, stretches: Branch, point: string) {
  const [row] = await query<{ thread: string; checkpoint: string }>(
    `select thread_id as thread, checkpoint_id as checkpoint
     from ${STRETCHES} join longhaul.checkpoints on thread_id = stretch.thread and seq between first_seq and last_seq
     where checkpoint_ns = '' and ${point.includes(":") ? "point" : "checkpoint_id"} = $2 order by seq desc limit 1`,
    [JSON.stringify(stretches), storable(point)],
  );
  return row;
}

/** The checkpoints in these stretches that have a name, newest first. @param before A `seq`. */
export function listPoints(query: Query, stretches: Branch, limit: number, before = Number.MAX_SAFE_INTEGER) {
  return query<{ thread: string; checkpoint: string; seq: number; point: string; at: string }>(
    `select named.* from ${STRETCHES}, lateral (
       select thread_id as thread, checkpoint_id as checkpoint, seq::float8, point, checkpoint->>'ts' as at
       from longhaul.checkpoints c where thread_id = stretch.thread and point is not null
         and c.seq between first_seq and least(last_seq, $3::bigint - 1) order by c.seq desc limit $2) named
     order by seq desc limit $2`,
    [JSON.stringify(stretches), limit, before],
  );
}

/** Returns the nearest named checkpoints before and after this checkpoint on a branch. */
export async function pointsAround(query: Query, stretches: Branch, thread: string, checkpoint: string) {
  const nearest = (side: "<" | ">", order: "asc" | "desc") =>
    `(select named.* from ${STRETCHES}, lateral (
       select checkpoint_id as checkpoint, point, c.seq from longhaul.checkpoints c
       where thread_id = stretch.thread and point is not null and c.seq between first_seq and last_seq
         and c.seq ${side} (select seq from here) order by c.seq ${order} limit 1) named
     order by seq ${order} limit 1)`;
  const rows = await query<{ checkpoint: string; point: string; isLater: boolean }>(
    `with here as (select seq from longhaul.checkpoints where thread_id = $2 and checkpoint_ns = '' and checkpoint_id = $3)
     select checkpoint, point, seq > (select seq from here) as "isLater"
     from (${nearest("<", "desc")} union all ${nearest(">", "asc")}) around`,
    [JSON.stringify(stretches), thread, checkpoint],
  );
  return { earlier: rows.find(({ isLater }) => !isLater), later: rows.find(({ isLater }) => isLater) };
}

/** The nearest ancestor that has a name. */
export async function pointBefore(query: Query, thread: string, checkpoint: string): Promise<string | undefined> {
  const own = "from longhaul.checkpoints where thread_id = $1 and checkpoint_ns = ''";
  const [row] = await query<{ id: string }>(
    `with recursive chain as (
       select checkpoint_id as id, parent_checkpoint_id as parent, false as named ${own} and checkpoint_id = $2
       union all
       select above.* from chain, lateral (
         select checkpoint_id, parent_checkpoint_id, point is not null ${own} and checkpoint_id = chain.parent limit 1) above
       where not chain.named)
     select id from chain where named`,
    [thread, checkpoint],
  );
  return row?.id;
}

/** Keeps a checkpoint from `prune`, as something is about to be built on it. */
export async function pin(query: Query, thread: string, checkpoint: string): Promise<void> {
  const pinned = await query(
    "update longhaul.checkpoints set pinned = true where thread_id = $1 and checkpoint_ns = '' and checkpoint_id = $2 returning 1",
    [thread, checkpoint],
  );
  if (pinned.length === 0) throw new UsageError(`The thread has no checkpoint ${checkpoint}. It may have been pruned.`);
}

/** Whether a run has saved a step of its own, and so must not be given its input again. */
export async function hasBegun(query: Query, thread: string, run: string, after: number): Promise<boolean> {
  const rows = await query(
    `select from longhaul.checkpoints
     where thread_id = $1 and seq > $3 and metadata->>'run_id' = $2 and metadata->>'source' <> 'fork' limit 1`,
    [thread, run, after],
  );
  return rows.length > 0;
}
