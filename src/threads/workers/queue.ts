import { hostname } from "node:os";
import { PgBoss } from "pg-boss";
import { DatabaseError, messageOf } from "../../base/errors.js";
import type { Database, Query } from "../../db/database.js";
import { markOrphans, takeDue } from "../../db/due.js";
import { processLives } from "../../db/lease.js";
import { insertRun } from "../../db/runs.js";

/*
 * A pg-boss job says only "look at this thread". What there is to do is read from Longhaul's own tables, and the lease
 * lets one worker do it, so a job that comes twice or too late is harmless.
 */
export const THREADS = "threads";
export const CRONS = "crons";
/** The priority of a thread whose lease holder has died. */
export const TAKEOVER = 1;

/** The least that pg-boss allows. A dead worker's jobs are handed out again this long after it last touched them. */
const HEARTBEAT_SECONDS = 10;
const WORKER = "longhaul worker";

/** Unwraps Longhaul's database errors, because pg-boss reads the driver's own error codes. */
const adapted = (query: Query) => ({
  async executeSql(sql: string, values?: unknown[]) {
    const rows = await query(sql, values).catch((error) => {
      throw error instanceof DatabaseError ? (error.cause ?? error) : error;
    });
    return { rows };
  },
});

/** Starts pg-boss on Longhaul's pool and schema. Only a worker's instance runs schedules and watches heartbeats. */
export async function openQueue(db: Database, role: "worker" | "client", onError: (text: string) => void) {
  // Connecting first lets Longhaul's migration make the schema, and gives clearer errors than pg-boss would.
  await db.check();
  const works = role === "worker";
  const boss = new PgBoss({
    db: adapted(db.script),
    schema: "longhaul",
    createSchema: false,
    supervise: works,
    schedule: works,
    superviseIntervalSeconds: 2,
    monitorIntervalSeconds: 2,
    cronMonitorIntervalSeconds: 5,
    maintenanceIntervalSeconds: 600,
    reindex: false,
    monitorVacuum: false,
    registerInstance: works,
    instanceName: WORKER,
    instanceHeartbeatSeconds: 5,
    openTelemetry: { enabled: false },
  });
  boss.on("error", (error) => onError(`The queue: ${messageOf(error)}`));
  await boss.start();
  for (const name of [THREADS, CRONS]) {
    // pg-boss retries without end. Longhaul counts crashes on the run, where it can tell whether there was progress
    // between them.
    const retries = { retryLimit: 1_000_000, retryDelay: 1 };
    await boss.createQueue(name, {
      ...retries,
      heartbeatSeconds: HEARTBEAT_SECONDS,
      expireInSeconds: 23 * 3600,
      deleteAfterSeconds: 600,
    });
  }
  return boss;
}

/** Moves every request for a worker into the queue, each with its delay. Interrupted work gets priority. */
export function dispatch(db: Database, boss: PgBoss): Promise<void> {
  return db.transaction(async (query) => {
    for (const thread of await markOrphans(query)) await insertRun(query, { thread, request: { unasked: true } });
    const jobs = (await takeDue(query)).map(({ thread, seconds, orphaned }) => ({
      data: { thread },
      startAfter: seconds,
      priority: orphaned ? TAKEOVER : 0,
    }));
    if (jobs.length > 0) await boss.insert(THREADS, jobs, { db: adapted(query) });
  });
}

/** @param here Counts only the workers on this machine. */
export async function hasWorker(boss: PgBoss, here: boolean): Promise<boolean> {
  return (await boss.getInstances()).some(
    ({ live, name, host, pid }) => live && name === WORKER && (host === hostname() ? processLives(pid) : !here),
  );
}
