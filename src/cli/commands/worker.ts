import { setTimeout as sleep } from "node:timers/promises";
import { expectsWork } from "../../db/due.js";
import type { Grant } from "../../job/settings.js";
import { servicesOf } from "../../threads/longhaul.js";
import { anyWorkerAlive } from "../background-worker.js";
import { withLonghaul } from "../connect.js";
import { sayWithTime, untilSignalled } from "../service.js";

const IDLE_POLL_MS = 5000;

interface WorkerFlags {
  workers: number;
  untilIdle?: boolean;
  check?: boolean;
}

export function worker({ workers, untilIdle, check }: WorkerFlags): Promise<void> {
  return withLonghaul(async (longhaul) => {
    if (check) {
      process.exitCode = Number(!(await anyWorkerAlive(longhaul, true)));
      return;
    }
    const { Worker } = await import("../../threads/workers/worker.js");
    const { openRunStream } = await import("../../server/upstream/run-stream.js");
    // A standalone worker has no server policy, so it applies the strictest: only protected files can be granted.
    const context = { ...servicesOf(longhaul), mayGrant: (grant: Grant) => "file" in grant };
    const stopping = new AbortController();
    void untilSignalled().then(() => stopping.abort());
    const wanted = async () => !stopping.signal.aborted && (!untilIdle || (await expectsWork(context.db.query)));
    // Work is looked for again after stopping, because a command may have counted on this worker while it was shutting
    // down.
    do {
      const running = await Worker.start(context, workers, openRunStream, sayWithTime);
      sayWithTime(`Worker ${process.pid} takes up to ${workers} threads from ${context.db.label}.`);
      do await sleep(IDLE_POLL_MS, undefined, { signal: stopping.signal }).catch(() => {});
      while (await wanted().catch(() => true));
      await running.stop();
    } while (await wanted());
  });
}
