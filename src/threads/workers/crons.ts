import type { PgBoss } from "pg-boss";
import { BusyError, messageOf, UsageError } from "../../base/errors.js";
import { insertThread } from "../../db/api-threads.js";
import { type Cron, findCrons, saveCron, waitingInBlockedThreads } from "../../db/crons.js";
import type { Database } from "../../db/database.js";
import { findRun, GRAPH_ID } from "../../db/runs.js";
import type { Waiting } from "../../run/waiting.js";
import { ofKind } from "../../run/waiting.js";
import { CRONS } from "./queue.js";
import { submit } from "./submit.js";

/** Throws if the schedule or the time zone cannot be read. */
export function nextOccurrence(boss: PgBoss, { schedule, timezone }: Pick<Cron, "schedule" | "timezone">) {
  try {
    return boss.previewSchedule(schedule, { tz: timezone, count: 1 })[0];
  } catch (error) {
    throw new UsageError(`The schedule "${schedule}" in ${timezone} cannot be read: ${messageOf(error)}`);
  }
}

export async function scheduleCron(db: Database, boss: PgBoss, cron: Cron): Promise<void> {
  const { cron_id: key, schedule, timezone: tz, enabled } = cron;
  nextOccurrence(boss, cron);
  await saveCron(db.query, cron);
  const precision = schedule.trim().split(/\s+/).length === 6 ? "second" : "minute";
  await (enabled ? boss.schedule(CRONS, schedule, { cron: key }, { key, tz, precision }) : boss.unschedule(CRONS, key));
}

/** @param id The occurrence's job id. The run and any new thread reuse it, so a redelivery creates no duplicate. */
export async function fireCron(db: Database, boss: PgBoss, key: string, id: string): Promise<void> {
  const [cron] = await findCrons(db.query, { cron_id: key });
  if (!cron?.enabled || (cron.end_time && cron.end_time < new Date())) return boss.unschedule(CRONS, key);
  // An occurrence would repeat the work that a provider has stopped for safety, and that the owner has yet to review.
  if (ofKind(await waitingInBlockedThreads<Waiting>(db.query, cron), "stopped").some(({ safety }) => safety)) return;
  const { thread_id, assistant_id: assistant, strategy, request } = cron;
  const metadata = { ...cron.metadata, cron_id: key };
  await db
    .transaction(async (query) => {
      if (await findRun(query, id)) return;
      if (!thread_id) await insertThread(query, id, { ...metadata, graph_id: GRAPH_ID, assistant_id: assistant });
      await submit(query, { id, thread: thread_id ?? id, assistant, strategy, request, metadata });
    })
    .catch((error) => {
      // The previous occurrence is still running, so this one is skipped.
      if (!(error instanceof BusyError)) throw error;
    });
}
