import { isCancel, liftHolds } from "../db/inbox.js";
import { findThread, type ThreadRow } from "../db/threads.js";
import { type DriveOptions, sleepUntil } from "../graph/drive.js";
import type { ThreadStatus } from "../status/describe.js";
import { openThread, readStatus, statusOf } from "../status/read.js";
import { announcingFailure } from "./announcing.js";
import { detach } from "./detach.js";
import { runInForeground } from "./foreground.js";
import { afterLettingGo } from "./letting-go.js";
import type { ThreadServices } from "./services.js";

/** Runs a thread without lifting a pause or a safety stop, as the command may be a repeat, such as from a crontab. */
export function runUnlessPaused(
  services: ThreadServices,
  row: ThreadRow,
  options: DriveOptions,
): Promise<ThreadStatus> {
  if (row.hold === "pause") return statusOf(services, row.id);
  return announcingFailure(services, row.id, options, (watched) => runToStop(services, row.id, watched, false));
}

export async function resume(services: ThreadServices, thread: string, options: DriveOptions): Promise<ThreadStatus> {
  const { id, live } = await afterLettingGo(services, thread);
  return announcingFailure(services, id, options, async (watched) => {
    if (!live) await liftHolds(services.db.query, id, ["pause"]);
    return runToStop(services, id, watched, true);
  });
}

/** Runs a thread until it stops. A long sleep passes between two runs, so it holds neither the lease nor the folder. */
async function runToStop(
  services: ThreadServices,
  id: string,
  given: DriveOptions,
  isOwnersResume: boolean,
): Promise<ThreadStatus> {
  for (let options = given; ; options = { ...given, model: undefined, budget: undefined, price: undefined }) {
    const thread = await openThread(services, id);
    const before = await readStatus(services, thread);
    if (before.status === "complete" || before.status === "cancelled") return before;
    // The owner's resume covers only the first run, since they have not seen a safety stop that follows a sleep.
    await (options.detach ? detach : runInForeground)(services, thread, options, isOwnersResume && options === given);
    const after = await statusOf(services, id);
    if (!after.wake_at || options.wait === false || options.detach) return after;
    if (!(await sleepUntil(services, id, after.wake_at, after.budget, options))) return statusAfterWaking(services, id);
  }
}

/** The status after a person has cut a sleep short. Another process may still be carrying out a cancellation. */
async function statusAfterWaking(services: ThreadServices, id: string): Promise<ThreadStatus> {
  const { hold } = await findThread(services.db.query, id);
  const status = await statusOf(services, id);
  return isCancel(hold)
    ? { ...status, status: "cancelled", reason: "It was cancelled on request.", waiting: [] }
    : status;
}
