import { hostname } from "node:os";
import { requestWorker, setAdoptable } from "../db/due.js";
import { isCancel } from "../db/inbox.js";
import { type DriveOptions, type DriveResult, drive } from "../graph/drive.js";
import { Run } from "../graph/run.js";
import type { ChildStatus } from "../run/child-runs.js";
import { suitsAnyWorker } from "../run/context.js";
import type { State } from "../state.js";
import { describeState } from "../status/describe.js";
import { announceStop } from "../status/notify.js";
import type { Thread } from "../status/read.js";
import type { ThreadServices } from "./services.js";
import { settingsFor } from "./settings.js";

/** A worker waits this long past the wake time, so that a process waiting in the foreground wakes its thread first. */
const WAKE_GRACE_MS = 30_000;

/** Drives a thread in this process until it ends or waits for something. */
export async function runInForeground(
  services: ThreadServices,
  { row, state }: Thread,
  options: DriveOptions,
  isOwnersResume = false,
): Promise<void> {
  const { query } = services.db;
  let latest: { values?: State; children?: ChildStatus[] } = {};
  const show = (change: typeof latest) => {
    latest = { ...latest, ...change };
    const { values, children } = latest;
    if (!values?.job || !options.onStatus) return;
    const status = describeState(services.home, row, values, run.settings.current, run.ledger.spent);
    options.onStatus(values.children.open.length > 0 ? { ...status, children } : status);
  };
  const { onLog, onActivity } = options;
  const run = await Run.open(services, row.id, { onLog, onActivity, onChildren: (children) => show({ children }) });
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
      isOwnersResume,
      async invoke(input, config) {
        for await (const values of await services.graph.stream(input as null, { ...config, streamMode: "values" }))
          show({ values });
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
