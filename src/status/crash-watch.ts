import { spawn } from "node:child_process";
import type { Socket } from "node:net";
import { packageFile } from "../base/package.js";
import type { Services } from "../run/context.js";

/** The shell reads a line if the run ends in order. The kernel closes the pipe without one if this process dies. */
const UNLESS_DISMISSED = 'read _ || exec "$@"';

/**
 * Starts a small process that tells the owner's hook if this one dies, as of `kill -9`, a lack of memory or an uncaught
 * error. Returns a function that dismisses it.
 */
export function watchForCrash({ env, home }: Pick<Services, "env" | "home">, thread: string): () => void {
  const announce = [process.execPath, packageFile("dist/status/announce-crash.js"), thread];
  const watcher = spawn("/bin/sh", ["-c", UNLESS_DISMISSED, "longhaul-crash-watch", ...announce], {
    cwd: "/",
    env: { ...env, LONGHAUL_HOME: home },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // A watcher that cannot start, or has been killed, is no reason to stop the job.
  for (const emitter of [watcher, watcher.stdin]) emitter?.on("error", () => {});
  watcher.unref();
  (watcher.stdin as Socket | null)?.unref();
  return () => void watcher.stdin?.end("\n");
}
