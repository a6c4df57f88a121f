import { hostname } from "node:os";
import { BusyError, UsageError } from "../base/errors.js";
import { Lease } from "../db/lease.js";
import { insertRun } from "../db/runs.js";
import { readSpent } from "../db/spend.js";
import { saveSettings } from "../db/threads.js";
import type { DriveOptions } from "../graph/drive.js";
import { settingsOf } from "../job/settings.js";
import { suitsAnyWorker } from "../run/context.js";
import type { Thread } from "../status/read.js";
import type { ThreadServices } from "./services.js";
import { settingsFor } from "./settings.js";

/** Queues a thread for the workers, with the settings that a run in this process would have had. */
export async function detach(
  services: ThreadServices,
  { row, state }: Thread,
  options: DriveOptions,
  isOwnersResume: boolean,
): Promise<void> {
  if (!suitsAnyWorker(services)) throw new UsageError("A worker would lack this program's tools, checks and models.");
  const settings = settingsFor(
    state.job,
    settingsOf(row),
    services,
    options,
    await readSpent(services.db.query, row.id),
  );
  if (row.live) throw new BusyError("Another process is running this thread.", row.id);
  const lease = await Lease.claim(services.db, row.id, () => {});
  await saveSettings(lease, JSON.stringify({ ...settings, host: hostname() }));
  const request = { context: { model: options.model, budget: options.budget }, isOwnersResume };
  await lease.release(async (query) => row.queued ?? (await insertRun(query, { thread: row.id, request })));
}
