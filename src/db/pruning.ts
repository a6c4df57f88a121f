import type { Database, Query } from "./database.js";
import { isLive, OWNERSHIP, type Ownership } from "./lease.js";
import { UNFINISHED } from "./runs.js";

export interface CheckpointLink {
  id: string;
  parent: string | null;
  /** The checkpoint is a milestone's boundary, or something refers to it. */
  needed: boolean;
}

/**
 * Returns the checkpoints to delete, and the new parents of the rest. It keeps the newest and the needed checkpoints,
 * the first and last of every branch, and every branch point.
 * @param links Oldest first.
 */
export function planPruning(
  links: CheckpointLink[],
  newest: number,
): { doomed: string[]; parents: Map<string, string | null> } {
  const children = new Map<string | null, number>();
  for (const { parent } of links) children.set(parent, (children.get(parent) ?? 0) + 1);
  const doomed: string[] = [];
  const parents = new Map<string, string | null>();
  const keptAncestors = new Map<string | null, string | null>();
  for (const [index, { id, parent, needed }] of links.entries()) {
    const above = keptAncestors.has(parent) ? (keptAncestors.get(parent) ?? null) : parent;
    if (needed || parent === null || children.get(id) !== 1 || index >= links.length - newest) {
      if (above !== parent) parents.set(id, above);
    } else {
      doomed.push(id);
      keptAncestors.set(id, above);
    }
  }
  return { doomed, parents };
}

/**
 * Deletes the checkpoints that `planPruning` picks. This is safe beside a live run, which builds only on the head or on
 * a checkpoint that it has pinned.
 * Rows are deleted in batches, so that the embedded database serves others in between.
 */
export async function pruneCheckpoints(
  db: Database,
  thread: string,
  newest: number,
): Promise<{ removed: number; kept: number }> {
  const links = await db.query<CheckpointLink>(
    `select checkpoint_id as id, parent_checkpoint_id as parent,
       pinned or coalesce(point like 'milestone:%' or point = 'step:0', false) or checkpoint_id in (
         select coalesce(checkpoint_id, substring(request from '"checkpoint_id":"([^"]+)'), '') from longhaul.runs r
         where thread_id = $1) as needed
     from longhaul.checkpoints where thread_id = $1 and checkpoint_ns = '' order by seq`,
    [thread],
  );
  const { doomed, parents } = planPruning(links, newest);
  const own = "thread_id = $1 and checkpoint_ns = ''";
  // Parents are updated before any deletion, so that no checkpoint that stays ever names a parent that has gone.
  await db.query(
    `update longhaul.checkpoints set parent_checkpoint_id = moved.parent, task = null
     from unnest($2::text[], $3::text[]) as moved(id, parent) where ${own} and checkpoint_id = moved.id`,
    [thread, [...parents.keys()], [...parents.values()]],
  );
  let removed = 0;
  for (let from = 0; from < doomed.length; from += BATCH) {
    const [row] = await db.query<{ count: number }>(
      `with gone as (delete from longhaul.checkpoints where ${own} and checkpoint_id = any($2) and not pinned returning checkpoint_id),
         writes as (delete from longhaul.checkpoint_writes where ${own} and checkpoint_id in (select checkpoint_id from gone))
       select count(*)::int from gone`,
      [thread, doomed.slice(from, from + BATCH)],
    );
    removed += row?.count ?? 0;
  }
  await db.query(
    `delete from longhaul.checkpoint_blobs where ctid = any(array(
       select (array_agg(place) filter (where place is not null))[1] from (
         select channel, version, ctid as place from longhaul.checkpoint_blobs where ${own}
         union all
         select key, value, null from longhaul.checkpoints, jsonb_each_text(checkpoint->'channel_versions') where ${own}) as uses
       group by channel, version having bool_and(place is not null)))`,
    [thread],
  );
  return { removed, kept: links.length - removed };
}

const BATCH = 5000;

/** Deletes what ended runs have streamed, and returns how many events that was. */
export async function pruneEvents(query: Query, thread: string): Promise<number> {
  const [row] = await query<{ count: number }>(
    `with gone as (delete from longhaul.run_events where thread_id = $1
       and run_id not in (select id from longhaul.runs r where thread_id = $1 and ${UNFINISHED}) returning 1)
     select count(*)::int from gone`,
    [thread],
  );
  return row?.count ?? 0;
}

/** Every snapshot that a checkpoint, a folder's record or an offer of recovery in this family still names. */
export async function snapshotsInUse(query: Query, thread: string): Promise<string[]> {
  const family = "thread_id in (select longhaul.family($1))";
  const rows = await query<{ tree: string }>(
    `select distinct (regexp_matches(text, '"(?:snapshot|baseline|verified|tree)":"([0-9a-f]{40})"', 'g'))[1] as tree from (
       select convert_from(blob, 'UTF8') as text from longhaul.checkpoint_blobs where ${family} and channel in ('files', 'delivery', 'best')
       union all select convert_from(blob, 'UTF8') from longhaul.checkpoint_writes where ${family} and channel in ('files', 'delivery', 'best')) as stored
     union select unnest(array[first, snapshot]) from longhaul.folders where ${family}
     union select unnest(array[before, after]) from longhaul.landings where ${family}
     union select (regexp_matches(body, '"(?:rescued|target)":"([0-9a-f]{40})"', 'g'))[1] from longhaul.transcript
     where ${family} and kind in ('restore', 'notice')`,
    [thread],
  );
  return rows.flatMap(({ tree }) => tree ?? []);
}

/** The tables that pruning deletes from, each with the SQL for a row's size in bytes, or a guess at it. */
const ROW_BYTES = {
  checkpoints: "1000",
  checkpoint_blobs: "1000",
  checkpoint_writes: "1000",
  run_events: "octet_length(body)",
  packs: "octet_length(bytes)",
};

/**
 * Vacuums the pruned tables. `vacuum full` returns space to the disk but locks a table, so it is used only if no thread
 * is running and the table is small enough to rewrite quickly.
 */
export async function reclaim(query: Query): Promise<void> {
  const busy = (await query<Ownership>(`select ${OWNERSHIP} from longhaul.threads where owner is not null`)).some(
    isLive,
  );
  for (const [table, size] of Object.entries(ROW_BYTES)) {
    const [row] = await query<{ small: boolean }>(
      `select coalesce(sum(${size}), 0) < 5e8 as small from longhaul.${table}`,
    );
    await query(`vacuum ${!busy && row?.small ? "full" : ""} longhaul.${table}`);
  }
}
