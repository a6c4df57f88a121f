import { findThread, hasEnded } from "../../db/threads.js";
import { settingsOf } from "../../job/settings.js";
import { loadThread, readStatus } from "../../status/read.js";
import { withDatabase } from "../connect.js";
import { type DriveFlags, launch } from "../launch.js";
import { EXIT_CODES, print } from "../output.js";
import { statusText } from "../views/status.js";

/** A crontab may resume a thread long after it has ended, so that case is answered without loading the graph. */
export async function resume(reference: string, flags: DriveFlags): Promise<void> {
  const { model, price, yes, budget, wait } = flags;
  const found = withDatabase(async (reader) => {
    const row = await findThread(reader.db.query, reference);
    const isOver = hasEnded(row) && !row.live && !row.parent;
    const thread = isOver ? await loadThread(reader, row) : undefined;
    const settings = settingsOf(row);
    return { id: row.id, settings, status: thread && (await readStatus(reader, thread)) };
  });
  // A failure to find the thread is reported below, as any failure of a run is.
  const { settings, status } = (await found.catch(() => undefined)) ?? {};
  if (settings?.forge && !settings.dryRun) return (await import("./tasks.js")).resumeWithForge(reference, flags);
  if (status?.status === "complete" || status?.status === "cancelled") {
    process.exitCode = EXIT_CODES[status.status];
    return print(flags, status, statusText(status));
  }
  await launch(
    async (longhaul, options) => longhaul.resume((await found).id, { ...options, model, price, yes, budget, wait }),
    flags,
  );
}
