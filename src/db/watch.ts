import type { Database } from "./database.js";
import type { Hold } from "./inbox.js";

/* The inbox is read between supersteps. A cancellation must also reach into a long call, so it is polled for. */

const POLL_MS = 500;

export interface Interruption {
  hold: Hold | null;
  cancelledRun: string | null;
}

interface Watcher {
  thread: string;
  onInterruption(interruption: Interruption): void;
}

const watchers = new Map<Database, Set<Watcher>>();

/**
 * Watches a thread for holds and cancelled runs. One statement serves all the runs of a process. Returns a function
 * that stops watching.
 */
export function watch(db: Database, thread: string, onInterruption: Watcher["onInterruption"]): () => void {
  const watcher = { thread, onInterruption };
  const all = watchers.get(db) ?? new Set();
  if (!watchers.has(db)) setTimeout(poll, POLL_MS, db, all).unref();
  watchers.set(db, all.add(watcher));
  return () => void all.delete(watcher);
}

async function poll(db: Database, all: Set<Watcher>): Promise<void> {
  const asking = [...all];
  if (asking.length === 0) return void watchers.delete(db);
  const interruptions = await db
    .query<Interruption & { id: string }>(
      `select t.id, hold, r.id as "cancelledRun" from longhaul.threads t
       left join longhaul.runs r on r.thread_id = t.id and r.status = 'running' and r.cancelled
       where t.id = any($1) and (hold is not null or r.id is not null)`,
      [asking.map(({ thread }) => thread)],
    )
    .catch(() => []);
  for (const interruption of interruptions)
    for (const { thread, onInterruption } of asking) if (thread === interruption.id) onInterruption(interruption);
  setTimeout(poll, POLL_MS, db, all).unref();
}
