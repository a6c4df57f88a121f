import { listThreads } from "../db/threads.js";
import type { ThreadStatus } from "../status/describe.js";
import { loadThread, openThread, type Reader, readStatus } from "../status/read.js";
import { asMarkdown, readReport } from "../status/report.js";

/* Looking at threads as they stand. Nothing here takes the lease or loads the graph. */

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
  const { status, reason, budget } = current;
  const report = await readReport(
    reader.db.query,
    current.thread,
    { ...thread.state, status, reason },
    budget.currency,
  );
  return { ...current, report: asMarkdown(report) };
}
