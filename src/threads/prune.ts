import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { BusyError } from "../base/errors.js";
import { removeTree } from "../base/files.js";
import { Backups } from "../checkout/backups/backups.js";
import { clearSpareCopies } from "../checkout/backups/last-copies.js";
import { cachesOf, copiesOf, gitDirOf } from "../checkout/location.js";
import { sweepCopies } from "../checkout/scratch/pool.js";
import { Git } from "../checkout/snapshots/git.js";
import { ensureTrees, repack } from "../checkout/snapshots/packs.js";
import { listChildren, readChildren } from "../db/children.js";
import type { Database } from "../db/database.js";
import { lastFolder } from "../db/folders.js";
import { Lease } from "../db/lease.js";
import { deletePacksOfRetired, listFamily, listPacks } from "../db/packs.js";
import { pruneCheckpoints, pruneEvents, reclaim, snapshotsInUse } from "../db/pruning.js";
import { findThread, hasEnded } from "../db/threads.js";
import type { ThreadServices } from "./services.js";

const SHA1_DIGITS = 40;

export interface Pruned {
  thread: string;
  checkpoints: { removed: number; kept: number };
  stream_events: number;
  /** False if the thread or a fork was running or had open children, whose next snapshots build on the stored ones. */
  snapshots_thinned: boolean;
  /** The backups that were kept because the workspace's files differ from them. `copy` is the backup's path. */
  last_copies: { path: string; copy: string }[];
}

/** Thins out checkpoints, stream logs, snapshots and backups. The transcript and both ledgers are never touched. */
export async function prune(services: ThreadServices, threads: string[], keep: number): Promise<Pruned[]> {
  const { db } = services;
  const results: Pruned[] = [];
  for (const thread of threads) {
    const checkpoints = await pruneCheckpoints(db, thread, keep);
    const stream_events = await pruneEvents(db.query, thread);
    const children = await listChildren(db.query, thread);
    for (const { id, retired } of children) {
      const { removed, kept } = await pruneCheckpoints(db, id, retired ? 1 : keep);
      checkpoints.removed += removed;
      checkpoints.kept += kept;
      await pruneEvents(db.query, id);
    }
    await deletePacksOfRetired(db.query, thread);
    if (hasEnded(await findThread(db.query, thread))) await removeTree(cachesOf(services.home, thread));
    await sweepCopies(db.query, services.home, thread);
    const snapshots_thinned = await thinSnapshots(services, thread);
    results.push({
      thread,
      checkpoints,
      stream_events,
      snapshots_thinned,
      last_copies: await clearCopies(services, thread),
    });
  }
  await reclaim(db.query);
  return results;
}

async function thinSnapshots({ db, home }: ThreadServices, thread: string): Promise<boolean> {
  if ((await listPacks(db.query, thread)).length < 2) return true;
  // A child's snapshots are differences from its parent's.
  for (const { id } of await listFamily(db.query, thread))
    if ((await readChildren(db.query, id)).length > 0) return false;
  const thinned = await whileHolding(db, await listFamily(db.query, thread), async (own) => {
    const dir = gitDirOf(home, thread);
    const wasHere = existsSync(dir);
    const open = () => Git.open(dir, dir, "prune");
    const trees = await snapshotsInUse(db.query, thread);
    // A thread that was begun under a git whose default is SHA-256 has packs that cannot be unpacked again.
    if (trees.some((tree) => tree.length !== SHA1_DIGITS)) return false;
    await repack(own, await open(), trees);
    // The folder's existence shows whether the thread belongs to this machine, so pruning must not change it.
    await rm(wasHere ? join(dir, "objects") : dir, { recursive: true, force: true });
    if (wasHere) await ensureTrees(own, await open(), trees);
    return true;
  });
  return thinned ?? false;
}

/** Deletes spare backups, which the next run makes again, unless they are needed to recover from a cut-off call. */
async function clearCopies({ db, home }: ThreadServices, thread: string): Promise<Pruned["last_copies"]> {
  const dir = copiesOf(home, thread);
  if (!existsSync(dir)) return [];
  const kept = await whileHolding(db, (await listFamily(db.query, thread)).slice(0, 1), async () => {
    const folder = await lastFolder(db.query, thread);
    return folder && !folder.inFlight ? clearSpareCopies(new Backups(dir, folder.path)) : [];
  });
  return (kept ?? []).map(({ path, copy }) => ({ path, copy }));
}

/** Runs `work` under these threads' leases, and passes it the first lease. Returns undefined if any lease is taken. */
async function whileHolding<T>(
  db: Database,
  threads: { id: string; held: boolean }[],
  work: (first: Lease) => Promise<T>,
): Promise<T | undefined> {
  // A dead process's lease is not claimed here, so that a worker still finds the thread and takes it over.
  if (threads.some(({ held }) => held)) return undefined;
  const leases: Lease[] = [];
  try {
    for (const { id } of threads) leases.push(await Lease.claim(db, id, () => {}));
    return await work(leases[0] as Lease);
  } catch (error) {
    if (error instanceof BusyError) return undefined;
    throw error;
  } finally {
    for (const lease of leases) {
      lease.countAsIdle();
      await lease.release();
    }
  }
}
