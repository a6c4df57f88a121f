import { listChildren } from "./children.js";
import type { Query } from "./database.js";

const OWN = ["checkpoints", "checkpoint_blobs", "checkpoint_writes", "decisions", "steering", "folders", "landings"];
const QUEUED = ["runs", "run_events", "crons"];
/** The tables whose rows a fork may refer to, whichever thread of its family wrote them. */
const SHARED = ["transcript", "outputs", "packs", "branchings"];

/**
 * Deletes a thread and its children, which must be retired, in the caller's transaction. Rows that forks share are
 * deleted with the last thread of the family. The ledgers are kept.
 */
export async function deleteThreadRows(query: Query, thread: string): Promise<void> {
  // The family's rows are locked, so that a fork made at this moment is either seen here or finds its parent gone.
  await query("select from longhaul.threads where id in (select longhaul.family($1)) order by id for no key update", [
    thread,
  ]);
  const children = (await listChildren(query, thread)).map(({ id }) => id);
  for (const table of children.length > 0 ? [...OWN, ...QUEUED, ...SHARED] : [])
    await query(`delete from longhaul.${table} where thread_id = any($1)`, [children]);
  await query("delete from longhaul.threads where parent = $1", [thread]);
  for (const table of [...OWN, ...QUEUED]) await query(`delete from longhaul.${table} where thread_id = $1`, [thread]);
  await query(
    `update longhaul.threads set removed = true, name = null, job = null, amended_job = null, written_job = null, metadata = '{}',
       adoptable = false, due_at = null where id = $1`,
    [thread],
  );
  const family = await query<{ id: string; removed: boolean }>(
    "select id, removed from longhaul.threads where id in (select longhaul.family($1))",
    [thread],
  );
  if (!family.every(({ removed }) => removed)) return;
  const ids = family.map(({ id }) => id);
  for (const table of SHARED) await query(`delete from longhaul.${table} where thread_id = any($1)`, [ids]);
  await query("delete from longhaul.threads where id = any($1)", [ids]);
}
