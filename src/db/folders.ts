import { hostname } from "node:os";
import { BusyError } from "../base/errors.js";
import { isWithin } from "../base/paths.js";
import type { Query } from "./database.js";
import { type FolderIdentity, identityOf, isSharedFolder } from "./folder-identity.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";

/**
 * What a thread last did to its folder. It lives outside the checkpoints, so after a crash it shows what they missed.
 */
export interface FolderRecord {
  /** The thread's first snapshot, for rewinding to a checkpoint whose state has no snapshot yet. */
  first: string | null;
  /** `setup` has run in this folder. */
  ready: boolean;
  snapshot: string | null;
  /** The last call that was started. */
  call: string | null;
  inFlight: boolean;
  /** Files that the file tools created although git ignores them. A restore may delete these. */
  created: string[];
}

const RECORD = 'first, ready, snapshot, call, in_flight as "inFlight", created';

/** Matches another thread's path that is the same as this one, or one inside the other. */
const OVERLAPS = `f.thread_id <> $1 and (starts_with(f.path || '/', $2 || '/') or starts_with($2 || '/', f.path || '/'))`;

type Claim = Ownership & { id: string; host: string; path: string; identity: FolderIdentity | null };

/**
 * Returns the claims of other threads, live or dead, that have not released this folder. A folder on a shared volume is
 * recognised by its identity, as the machines that mount it have different names.
 */
async function claimsOn(query: Query, thread: string, path: string): Promise<Claim[]> {
  const claims = await query<Claim>(
    `select t.id, f.host, f.path, t.owner -> 'folder' as identity, ${OWNERSHIP} from longhaul.folders f
     join longhaul.threads t on t.id = f.thread_id and t.lease = f.lease and t.owner is not null where ${OVERLAPS}`,
    [thread, path],
  );
  return claims.filter((claim) => claim.host === hostname() || isSharedFolder(claim.path, claim.identity));
}

/**
 * The other thread that is at work in this folder, if there is one.
 * @param apart A folder inside this one whose threads do not count.
 */
export async function folderHolder(query: Query, thread: string, path: string, apart?: string) {
  return (await claimsOn(query, thread, path)).find(
    (claim) => isLive(claim) && !(apart && isWithin(apart, claim.path)),
  );
}

export async function assertFolderFree(query: Query, thread: string, path: string, apart?: string): Promise<void> {
  const other = await folderHolder(query, thread, path, apart);
  if (other) throw new BusyError(`Thread ${other.id} is working in ${other.path}.`, other.id);
}

/**
 * Claims the folder for as long as the lease lasts. If another thread has worked there since this one did, the record
 * is stale and is returned without its snapshot, so the files on disk count as someone else's work.
 *
 * A run whose lease expired in this folder may only be frozen. Its lease is revoked, so that it can do nothing when it
 * wakes. `abandoned` lists the folders of such runs.
 */
export function claimFolder(lease: Lease, path: string): Promise<{ record: FolderRecord; abandoned: string[] }> {
  const folderKey = [lease.thread, path, hostname()];
  return lease.db.transaction(async (query) => {
    await query("select longhaul.fence($1, $2), pg_advisory_xact_lock(hashtext('longhaul.folders'))", [
      lease.thread,
      lease.number,
    ]);
    await assertFolderFree(query, lease.thread, path);
    const abandoned = await claimsOn(query, lease.thread, path);
    // A run on another machine could not tell later that this thread has worked here, so its record is changed now.
    await query(
      `with ended as (update longhaul.threads set lease = lease + 1 where id = any($1))
       update longhaul.folders set snapshot = null, in_flight = false where thread_id = any($1) and host <> $2`,
      [abandoned.map(({ id }) => id), hostname()],
    );
    await query(
      `update longhaul.folders mine set snapshot = null, in_flight = false where thread_id = $1
       and exists (select from longhaul.folders f where ${OVERLAPS} and f.host = $3 and f.claimed_at > mine.claimed_at)`,
      folderKey,
    );
    await query("update longhaul.threads set owner = owner || $2 where id = $1", [
      lease.thread,
      { folder: identityOf(path) },
    ]);
    const [record] = await query<FolderRecord>(
      `insert into longhaul.folders (thread_id, path, host, lease, claimed_at) values ($1, $2, $3, $4, clock_timestamp())
       on conflict (thread_id) do update set path = $2, host = $3, lease = $4, claimed_at = clock_timestamp()
       returning ${RECORD}`,
      [...folderKey, lease.number],
    );
    return { record: record as FolderRecord, abandoned: abandoned.map((other) => other.path) };
  });
}

/** Records a child's checkout. That is new for each run and conflicts with no other, so no machine is recorded. */
export async function claimCopy(lease: Lease, path: string): Promise<FolderRecord> {
  const [record] = await lease.query<FolderRecord>(
    `insert into longhaul.folders (thread_id, host, path, lease, claimed_at) select $1, '', $3, $2, now() where longhaul.fence($1, $2)
     on conflict (thread_id) do update set path = $3, lease = $2 returning ${RECORD}`,
    [path],
  );
  return record as FolderRecord;
}

/** Where the thread last worked, and how it left the folder. */
export async function lastFolder(query: Query, thread: string) {
  const sql = 'select host, path, first, snapshot, in_flight as "inFlight" from longhaul.folders where thread_id = $1';
  return (
    await query<{ host: string; path: string } & Pick<FolderRecord, "snapshot" | "inFlight" | "first">>(sql, [thread])
  )[0];
}

export async function saveFolder(lease: Lease, record: FolderRecord): Promise<void> {
  await lease.query(
    `update longhaul.folders set snapshot = $3, call = $4, in_flight = $5, created = $6, first = $7, ready = $8
     where thread_id = $1 and longhaul.fence($1, $2)`,
    [record.snapshot, record.call, record.inFlight, record.created, record.first, record.ready],
  );
}
