import { spawn } from "node:child_process";
import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { workInSight } from "../../db/due.js";
import { type Longhaul, servicesOf } from "../../threads/longhaul.js";
import { openThread } from "../../threads/services.js";
import { hasWorker, openQueue } from "../../threads/workers/queue.js";
import { inPlace } from "../../workspace/location.js";
import { withLonghaul } from "../connect.js";
import { say } from "../output.js";
import { sayWithTime, untilSignalled } from "../service.js";

const IDLE_POLL_MS = 5000;

interface WorkerFlags {
  workers: number;
  untilIdle?: boolean;
  check?: boolean;
}

async function anyAlive(longhaul: Longhaul, here: boolean): Promise<boolean> {
  const boss = await openQueue(servicesOf(longhaul).db, "client", say);
  return hasWorker(boss, here).finally(() => boss.stop());
}

export function worker({ workers, untilIdle, check }: WorkerFlags): Promise<void> {
  return withLonghaul(async (longhaul) => {
    if (check) {
      process.exitCode = Number(!(await anyAlive(longhaul, true)));
      return;
    }
    const { Worker } = await import("../../threads/workers/worker.js");
    const context = servicesOf(longhaul);
    const stopping = new AbortController();
    void untilSignalled().then(() => stopping.abort());
    const wanted = async () => !stopping.signal.aborted && (!untilIdle || (await workInSight(context.db.query)));
    // Asked again after stopping: a command may have counted on this worker while it was on its way out.
    do {
      const running = await Worker.start(context, workers, sayWithTime);
      sayWithTime(`Worker ${process.pid} takes up to ${workers} threads from ${context.db.label}.`);
      do await sleep(IDLE_POLL_MS, undefined, { signal: stopping.signal }).catch(() => {});
      while (await wanted().catch(() => true));
      await running.stop();
    } while (await wanted());
  });
}

/** Starts a worker in the background, unless one is alive that can take the thread. False if the thread needs none. */
export async function ensureWorker(longhaul: Longhaul, thread: string): Promise<boolean> {
  const context = servicesOf(longhaul);
  const { home, env } = context;
  const { row, state } = await openThread(context, thread);
  if (!row.queued) return false;
  if (await anyAlive(longhaul, inPlace(state.job) !== undefined)) return true;
  await mkdir(home, { recursive: true, mode: 0o700 });
  const file = join(home, "worker.log");
  const log = await open(file, "a");
  const child = spawn(process.execPath, [join(import.meta.dirname, "../main.js"), "worker", "--until-idle"], {
    cwd: home,
    env: { ...env, LONGHAUL_HOME: home },
    detached: true,
    stdio: ["ignore", log.fd, log.fd],
  });
  child.unref();
  await log.close();
  say(`Started worker ${child.pid}, which logs to ${file} and exits when there is nothing left to do.`);
  return true;
}
