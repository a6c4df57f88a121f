import type { Query } from "./database.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";

/** One write of a thread's work to the owner's folder. It is not rewound with the checkpoints. */
export interface Landing {
  /** Landings are numbered from 1. */
  number: number;
  /** The folder's snapshots before and after the landing. */
  before: string;
  after: string;
  /** The landing held all of the thread's work, and not only the verified milestones. */
  whole: boolean;
  done: boolean;
}

/** Oldest first. */
export function readLandings(query: Query, thread: string): Promise<Landing[]> {
  const sql = "select number, before, after, whole, done from longhaul.landings where thread_id = $1 order by number";
  return query<Landing>(sql, [thread]);
}

/** Records a landing. Returns false instead while another live thread is landing in an overlapping folder. */
export function beginLanding(lease: Lease, folder: string, landing: Omit<Landing, "done">): Promise<boolean> {
  const { number, before, after, whole } = landing;
  return lease.db.transaction(async (query) => {
    await query("select longhaul.fence($1, $2), pg_advisory_xact_lock(hashtext('longhaul.folders'))", [
      lease.thread,
      lease.number,
    ]);
    const others = await query<Ownership>(
      `select ${OWNERSHIP} from longhaul.landings l join longhaul.threads t on t.id = l.thread_id
       where not l.done and t.id <> $1 and t.owner is not null
         and (starts_with(l.folder || '/', $2 || '/') or starts_with($2 || '/', l.folder || '/'))`,
      [lease.thread, folder],
    );
    if (others.some(isLive)) return false;
    await query("insert into longhaul.landings values ($1, $2, $3, $4, $5, $6) on conflict do nothing", [
      ...[lease.thread, number, folder, before, after, whole],
    ]);
    return true;
  });
}

/** @param after The snapshot that was actually written. */
export async function endLanding(lease: Lease, number: number, after: string): Promise<void> {
  await lease.query(
    "update longhaul.landings set done = true, after = $4 where thread_id = $1 and number = $3 and longhaul.fence($1, $2)",
    [number, after],
  );
}

/** Deletes the record of a landing that wrote nothing. */
export async function dropLanding(lease: Lease, number: number): Promise<void> {
  await lease.query("delete from longhaul.landings where thread_id = $1 and number = $3 and longhaul.fence($1, $2)", [
    number,
  ]);
}
