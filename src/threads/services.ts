import { UsageError } from "../base/errors.js";
import { findThread } from "../db/threads.js";
import type { LonghaulGraph } from "../graph/build.js";
import type { Services } from "../graph/run.js";
import type { ThreadStatus } from "../status/describe.js";
import { loadThread, readStatus, type Thread } from "../status/read.js";

/** What the thread operations work with. */
export interface ThreadServices extends Services {
  graph: LonghaulGraph;
}

export async function openThread(services: ThreadServices, reference: string): Promise<Thread> {
  const row = await findThread(services.db.query, reference);
  const thread = await loadThread(services, row);
  if (!thread) throw new UsageError(`Thread ${row.id} has no checkpoint in this database.`);
  return thread;
}

export const statusOf = async (services: ThreadServices, reference: string): Promise<ThreadStatus> =>
  readStatus(services, await openThread(services, reference));
