import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { BusyError } from "../base/errors.js";
import { Lease } from "../db/lease.js";
import { listFamily, listPacks } from "../db/packs.js";
import { pruneCheckpoints, pruneEvents, reclaim, snapshotsInUse } from "../db/pruning.js";
import { Git } from "../workspace/git.js";
import { gitDirOf } from "../workspace/location.js";
import { ensureTrees, repack } from "../workspace/packs.js";
import type { ThreadServices } from "./services.js";

export interface Pruned {
  thread: string;
  checkpoints: { removed: number; kept: number };
  stream_events: number;
  /** False if the thread or one of its forks was running. Their next snapshots build on the stored ones. */
  snapshots_thinned: boolean;
}

/** Thins out checkpoints, stream logs and snapshots. The transcript and both ledgers are never touched. */
export async function prune(services: ThreadServices, threads: string[], keep: number): Promise<Pruned[]> {
  const { db } = services;
  const results: Pruned[] = [];
  for (const thread of threads) {
    const checkpoints = await pruneCheckpoints(db, thread, keep);
    const stream_events = await pruneEvents(db.query, thread);
    results.push({ thread, checkpoints, stream_events, snapshots_thinned: await thinSnapshots(services, thread) });
  }
  await reclaim(db.query);
  return results;
}

async function thinSnapshots({ db, home }: ThreadServices, thread: string): Promise<boolean> {
  if ((await listPacks(db.query, thread)).length < 2) return true;
  const family = await listFamily(db.query, thread);
  // A dead process's lease is not claimed here, so that a worker still finds the thread and takes it over.
  if (family.some(({ held }) => held)) return false;
  const leases: Lease[] = [];
  try {
    for (const { id } of family) leases.push(await Lease.claim(db, id, () => {}));
    const [own] = leases as [Lease];
    const dir = gitDirOf(home, thread);
    const wasHere = existsSync(dir);
    const open = () => Git.open(dir, dir, undefined, "prune");
    const trees = await snapshotsInUse(db.query, thread);
    await repack(own, await open(), trees);
    // Whether the folder exists says whether a thread belongs to this machine, so that must not change.
    await rm(wasHere ? join(dir, "objects") : dir, { recursive: true, force: true });
    if (wasHere) await ensureTrees(own, await open(), trees);
    return true;
  } catch (error) {
    if (error instanceof BusyError) return false;
    throw error;
  } finally {
    for (const lease of leases) {
      lease.countAsIdle();
      await lease.release();
    }
  }
}
