import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { digest } from "../base/text.js";
import { MAX_TIMER_MS } from "../job/units.js";
import type { Watched } from "./limits.js";
import { watchLimits } from "./limits.js";
import { BoundedOutput } from "./output.js";

/** A command's output is kept whole up to twice this. Past that its middle is dropped. */
export const OUTPUT_HALF_BYTES = 4 * 1024 * 1024;

/**
 * Ties a command's life to this process. A watcher in the command's process group waits on a pipe that only this
 * process holds, and kills the group when it closes, which the kernel sees to even after `kill -9`.
 * Recording process ids for the next owner to kill would leave the command running until then, and ids get reused.
 */
const KILL_WITH_PARENT = '(read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-';

/** A label in the watcher's command line, by which `endCommandsIn` finds a folder's commands. */
const labelOf = (folder?: string) => (folder ? `longhaul:${digest(folder)}` : "longhaul");

/**
 * Kills the commands that a former lease holder still runs in the folder. A frozen holder has not closed its pipes, so
 * they live on.
 */
export async function endCommandsIn(folder: string): Promise<void> {
  const listing = promisify(execFile)("ps", ["-A", "-ww", "-o", "pgid=,args="], {
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  for (const line of (await listing.catch(() => ({ stdout: "" }))).stdout.split("\n")) {
    if (line.includes(KILL_WITH_PARENT) && line.includes(` ${labelOf(folder)} `)) killGroup(Number.parseInt(line, 10));
  }
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // The group is already gone.
  }
}

/** Starts a program in a process group of its own, which ends when this process does. */
export function spawnInProcessGroup(argv: string[], options: Place, mergeStderr: boolean) {
  const child = spawn(
    "/bin/sh",
    ["-c", KILL_WITH_PARENT + (mergeStderr ? " 2>&1" : ""), labelOf(options.folder), ...argv],
    {
      cwd: options.cwd,
      env: options.env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    },
  );
  // A program is free not to read its input.
  child.stdin.on("error", () => {});
  const kill = () => killGroup(child.pid as number);
  const spawned: { child: typeof child; kill(): void; limitNotice?: string } = { child, kill };
  const stopWatching =
    options.watched &&
    watchLimits({ ...options.watched, pid: child.pid as number }, (notice) => {
      spawned.limitNotice = notice;
      kill();
    });
  child.once("exit", () => {
    stopWatching?.();
    kill();
  });
  return spawned;
}

export interface Finished {
  /** 128 plus the signal's number if the process was killed. */
  exitCode: number;
  timedOut: boolean;
  /** Standard output and standard error, in the order written. */
  output: string;
  /** Notices of what the sandbox did to the command, such as refusing a host. */
  notices: string[];
}

export interface Place {
  cwd: string;
  env: Record<string, string>;
  /** The workspace that the process may change. */
  folder?: string;
  watched?: Omit<Watched, "pid">;
}

export interface ProcessOptions extends Place {
  timeoutMs: number;
  signal?: AbortSignal;
  input?: string;
}

/** Runs a program to its end. Whatever it leaves running in its process group ends with it. */
export async function runInProcessGroup(argv: string[], options: ProcessOptions): Promise<Finished> {
  const { timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const spawned = spawnInProcessGroup(argv, options, true);
  const { child, kill } = spawned;
  await once(child, "spawn");
  child.stdin.end(options.input);
  const output = new BoundedOutput(OUTPUT_HALF_BYTES);
  child.stdout.on("data", (chunk) => output.push(chunk));
  const closed = once(child, "close");

  let timedOut = false;
  const timer = setTimeout(
    () => {
      timedOut = true;
      kill();
    },
    Math.min(timeoutMs, MAX_TIMER_MS),
  );
  signal?.addEventListener("abort", kill);
  if (signal?.aborted) kill();
  const [code, killedBy] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  clearTimeout(timer);
  signal?.removeEventListener("abort", kill);
  // A daemon that left the group may hold the pipe open for ever.
  await Promise.race([closed, sleep(1000, undefined, { ref: false })]);
  for (const stream of child.stdio) stream?.destroy();
  signal?.throwIfAborted();
  const notices = spawned.limitNotice ? [spawned.limitNotice] : [];
  return { exitCode: code ?? 128 + constants.signals[killedBy], timedOut, output: output.toString(), notices };
}
