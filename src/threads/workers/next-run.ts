import { existsSync } from "node:fs";
import { homeOfWork, pinnedElsewhere } from "../../checkout/location.js";
import { readSharing } from "../../checkout/scratch/pool.js";
import { requestWorker } from "../../db/due.js";
import { lastFolder } from "../../db/folders.js";
import { insertRun, type QueuedRun, unfinishedRuns } from "../../db/runs.js";
import { findById, lockThread } from "../../db/threads.js";
import { msUntilWake } from "../../graph/drive.js";
import { budgetOf, settingsOf } from "../../job/settings.js";
import { stopIn } from "../../run/waiting.js";
import { loadThread, standingDecisions, type Thread } from "../../status/read.js";
import type { ThreadServices } from "../services.js";

const ASK_OTHERS_MS = 1000;

/** Returns the run that this worker should attempt, if any. Work for later or for another worker is requeued. */
export async function nextRun(
  services: ThreadServices,
  id: string,
): Promise<{ thread: Thread; run: QueuedRun } | undefined> {
  const { db, home } = services;
  const later = (ms: number) => requestWorker(db.query, id, ms).then(() => undefined);
  const row = await findById(db.query, id);
  if (row?.live) return later(0);
  const thread = row && (await loadThread(services, row));
  if (!row || !thread) return undefined;

  const [oldest] = await unfinishedRuns(db.query, id);
  const waitMs = oldest ? oldest.waitMs : await msUntilNeeded(services, thread);
  if (waitMs === undefined) return undefined;
  if (waitMs > 0) return later(waitMs);

  const { job } = thread.state;
  const host = (await lastFolder(db.query, id))?.host ?? settingsOf(row).host;
  const folder = homeOfWork(job);
  if (pinnedElsewhere(job, home, id, host) || (!host && folder && !existsSync(folder))) return later(ASK_OTHERS_MS);
  const { copy } = settingsOf(row);
  if (row.parent && !copy?.anywhere && !readSharing(home, row.parent)) return later(ASK_OTHERS_MS);
  if (oldest) return { thread, run: oldest };

  await db.transaction(async (query) => {
    await lockThread(query, id);
    if ((await unfinishedRuns(query, id)).length === 0)
      await insertRun(query, { thread: id, request: { unasked: true } });
  });
  return undefined;
}

/** A thread without a queued run needs a run as soon as a person has decided, or when its sleep is over. */
async function msUntilNeeded(services: ThreadServices, thread: Thread): Promise<number | undefined> {
  const { row, state } = thread;
  if (!row.adoptable || row.hold === "pause") return undefined;
  if ((await standingDecisions(services, thread)).length > 0) return 0;
  const wakeAt = stopIn(state.waiting)?.wake_at;
  return wakeAt ? msUntilWake(wakeAt, budgetOf(state.job, settingsOf(row))) : undefined;
}
