import { UsageError } from "../base/errors.js";
import { foldersAbove } from "../base/paths.js";
import { findLatestIn, listThreads } from "../db/threads.js";
import type { ThreadStatus } from "../status/describe.js";
import { asMarkdown } from "../status/markdown.js";
import { loadThread, openThread, type Reader, readStatus } from "../status/read.js";

/* Reads the current status of threads. Nothing here takes the lease or loads the graph. */

/** The newest threads first. */
export async function listStatuses(reader: Reader, limit: number): Promise<ThreadStatus[]> {
  const statuses: ThreadStatus[] = [];
  for (const row of await listThreads(reader.db.query, limit)) {
    const thread = await loadThread(reader, row);
    if (thread) statuses.push(await readStatus(reader, thread));
  }
  return statuses;
}

/** The status, with the report in Markdown. */
export async function statusWithReport(reader: Reader, reference: string): Promise<ThreadStatus & { report: string }> {
  const thread = await openThread(reader, reference);
  const current = await readStatus(reader, thread);
  // The report needs the git code, which is imported here so that `status` and `ls` do not load it.
  const { readReport } = await import("../status/report.js");
  return { ...current, report: asMarkdown(await readReport(reader, thread.state, current)) };
}

/** The id of the latest thread that works in this folder or in one above it. */
export async function latestThreadIn({ db }: Pick<Reader, "db">, folder: string): Promise<string> {
  const row = await findLatestIn(db.query, [...foldersAbove(folder).slice(1), folder]);
  if (!row) throw new UsageError(`No thread has worked in ${folder}. Name one. See: longhaul ls`);
  return row.id;
}
