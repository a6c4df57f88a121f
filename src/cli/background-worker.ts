import { spawn } from "node:child_process";
import { mkdir, open } from "node:fs/promises";
import { join } from "node:path";
import { CLI_FILE } from "../base/package.js";
import { homeOfWork } from "../checkout/location.js";
import { openThread } from "../status/read.js";
import { type Longhaul, servicesOf } from "../threads/longhaul.js";
import { hasWorker, openQueue } from "../threads/workers/queue.js";
import { say } from "./output.js";

export async function anyWorkerAlive(longhaul: Longhaul, here: boolean): Promise<boolean> {
  const boss = await openQueue(servicesOf(longhaul).db, "client", say);
  return hasWorker(boss, here).finally(() => boss.stop());
}

/** Starts a background worker, unless a live worker can take the thread. Returns false if the thread needs none. */
export async function ensureWorker(longhaul: Longhaul, thread: string): Promise<boolean> {
  const context = servicesOf(longhaul);
  const { home, env } = context;
  const { row, state } = await openThread(context, thread);
  if (!row.queued) return false;
  if (await anyWorkerAlive(longhaul, homeOfWork(state.job) !== undefined)) return true;
  await mkdir(home, { recursive: true, mode: 0o700 });
  const file = join(home, "worker.log");
  const log = await open(file, "a");
  const child = spawn(process.execPath, [CLI_FILE, "worker", "--until-idle"], {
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
