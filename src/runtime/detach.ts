import { hostname } from "node:os";
import { BusyError, UsageError } from "../base/errors.js";
import { Lease } from "../db/lease.js";
import { insertRun } from "../db/runs.js";
import { saveSettings } from "../db/threads.js";
import type { Thread } from "../graph/threads.js";
import type { Context } from "./context.js";
import { isPlain } from "./drive.js";
import type { DriveOptions } from "./follow.js";
import { settingsFor } from "./settings.js";

/** Leaves a thread to the workers, with the settings that a run from here would have had. */
export async function detach(context: Context, { row, state }: Thread, options: DriveOptions): Promise<void> {
  if (!isPlain(context)) throw new UsageError("A worker would lack this program's tools, checks and models.");
  const settings = settingsFor({ job: state.job, settings: JSON.parse(row.settings), services: context }, options);
  if (row.live) throw new BusyError("Another process is running this thread.", row.id);
  const lease = await Lease.claim(context.db, row.id, () => {});
  await saveSettings(lease, JSON.stringify({ ...settings, host: hostname() }));
  const request = { context: { model: options.model, budget: options.budget } };
  await lease.release(async (query) => row.queued ?? (await insertRun(query, { thread: row.id, request })));
}
