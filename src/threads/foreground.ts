import { hostname } from "node:os";
import { requestWorker, setAdoptable } from "../db/due.js";
import { isCancel } from "../db/inbox.js";
import { Run } from "../graph/run.js";
import { describeState } from "../status/describe.js";
import { announceStop } from "../status/notify.js";
import type { Thread } from "../status/read.js";
import { type DriveOptions, type DriveResult, drive } from "./drive.js";
import type { ThreadServices } from "./services.js";
import { settingsFor } from "./settings.js";

/** A process that waits in place gets to wake its own thread. A worker steps in only if it does not. */
const WAKE_GRACE_MS = 30_000;

/** Whether any worker could go on with this process's threads. */
export const suitsAnyWorker = ({ tools, checks, models, wrap }: ThreadServices): boolean =>
  !tools?.length && !checks?.length && !models && !wrap;

/** Drives a thread in this process until it ends or waits for something. */
export async function runInForeground(
  services: ThreadServices,
  { row, state }: Thread,
  options: DriveOptions,
): Promise<void> {
  const { query } = services.db;
  const run = await Run.open(services, row.id, options);
  const pause = () => {
    run.stopper.pauseSoon();
    // If this process is now killed for being slow to stop, no worker should take that for a crash and resume the
    // thread.
    run.inBackground(() => setAdoptable(query, row.id, false));
  };
  let result: DriveResult;
  try {
    await setAdoptable(query, row.id, suitsAnyWorker(services));
    options.signal?.addEventListener("abort", pause);
    if (options.signal?.aborted) pause();
    // Cancelling needs no model.
    if (!isCancel(run.row.hold))
      await run.settings.change({
        ...settingsFor(state.job, run.settings.current, services, options, run.ledger.spent),
        host: hostname(),
      });
    result = await drive(services.graph, run, state.job, options, {
      resumesStop: true,
      async invoke(input, config) {
        for await (const values of await services.graph.stream(input as null, { ...config, streamMode: "values" })) {
          if (values.job)
            options.onStatus?.(describeState(services.home, row, values, run.settings.current, run.ledger.spent));
        }
      },
    });
    const grace = options.wait === false ? 0 : WAKE_GRACE_MS;
    if (result.sleepMs !== undefined) await requestWorker(query, row.id, result.sleepMs + grace);
  } finally {
    options.signal?.removeEventListener("abort", pause);
    await run.close();
  }
  if (result.moved && state.job.notify) await announceStop(services, row.id);
}
