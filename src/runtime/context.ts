import { UsageError } from "../base/errors.js";
import { findThread } from "../db/threads.js";
import type { Services } from "../engine/run.js";
import type { ThreadStatus } from "../engine/status.js";
import type { LonghaulGraph } from "../graph/build.js";
import { loadThread, readStatus, type Thread } from "../graph/threads.js";

/** What the thread operations work with. */
export interface Context extends Services {
  graph: LonghaulGraph;
}

export async function openThread(context: Context, reference: string): Promise<Thread> {
  const row = await findThread(context.db.query, reference);
  const thread = await loadThread(context, row);
  if (!thread) throw new UsageError(`Thread ${row.id} has no checkpoint in this database.`);
  return thread;
}

export const statusOf = async (context: Context, reference: string): Promise<ThreadStatus> =>
  readStatus(context, await openThread(context, reference));
