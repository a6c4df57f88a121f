import { BusyError, DatabaseError } from "../base/errors.js";
import type { Logged } from "../db/entries.js";
import type { DriveOptions } from "../graph/drive.js";
import type { ThreadStatus } from "../status/describe.js";
import { handleOf } from "../status/next.js";
import type { Longhaul } from "../threads/longhaul.js";
import { EXIT_CODES, type JsonOption, print, whoAmI } from "./output.js";
import { SAME_PRESS_MS } from "./service.js";
import { type Progress, showProgress } from "./views/progress.js";
import { statusText } from "./views/status.js";

/** @param say Prints a line above the progress that is being shown. */
type Start<Result = ThreadStatus> = (options: DriveOptions, say: (text: string) => void) => Promise<Result>;

/** Closing a terminal (SIGHUP) pauses a run only if the run's output goes to that terminal. */
const PAUSE_SIGNALS = ["SIGINT", "SIGTERM", ...(process.stdout.isTTY || process.stderr.isTTY ? ["SIGHUP"] : [])];

/** Drives a thread in the foreground, prompts for decisions on a terminal, prints the result and sets the exit code. */
export async function driveInTerminal(
  longhaul: Longhaul,
  start: Start,
  options: JsonOption & { wait?: boolean },
): Promise<void> {
  let latest: ThreadStatus | undefined;
  const watched = (drive: Start) => driveWithProgress(drive, (status) => (latest = status));
  let status: ThreadStatus;
  try {
    status = await watched(start);
    while (await decideInPlace(longhaul, status)) {
      const { thread } = status;
      status = await watched((driveOptions) => longhaul.resume(thread, { ...driveOptions, wait: options.wait }));
    }
  } catch (error) {
    if (error instanceof BusyError) {
      status = { ...(await longhaul.status(error.thread)), status: "running", reason: error.message };
    } else if (error instanceof DatabaseError) {
      const next = latest ? `longhaul resume ${handleOf(latest)}` : "longhaul doctor";
      print(
        options,
        { ...latest, status: "blocked", reason: error.message },
        `blocked. ${error.message}\n\nNext: ${next}`,
      );
      process.exitCode = EXIT_CODES.blocked;
      return;
    } else {
      throw error;
    }
  }
  print(options, status, statusText(status));
  process.exitCode = EXIT_CODES[status.status];
}

/** On a terminal, prompts for the decision that the thread waits for. Returns whether a decision was made. */
export async function decideInPlace(longhaul: Longhaul, status: ThreadStatus): Promise<boolean> {
  if (status.status !== "needs_human" || !status.waiting[0] || !process.stdin.isTTY || !process.stderr.isTTY)
    return false;
  const decision = await (await import("./views/ask.js")).askInPlace(status);
  if (decision) await longhaul.decide(status.thread, { ...decision, by: whoAmI() });
  return Boolean(decision);
}

/** Holds a plan back from the log until it goes ahead, because the approval prompt already prints the plan. */
function withPlanOnce(progress: Progress): (line: Logged) => void {
  let plan: Logged | undefined;
  return (line) => {
    if (line.kind === "plan") {
      plan = line;
      return;
    }
    if (plan && (line.kind === "milestone" || line.kind === "decision")) {
      progress.onLog(plan);
      plan = undefined;
    }
    progress.onLog(line);
  };
}

/** The first Ctrl-C pauses. The second exits at once, which is as safe as any other crash. */
export async function driveWithProgress<Result>(
  drive: Start<Result>,
  onStatus?: (status: ThreadStatus) => void,
): Promise<Result> {
  const progress = showProgress();
  const pause = new AbortController();
  let pausedAt: number | undefined;
  const onSignal = () => {
    if (pausedAt === undefined) {
      pausedAt = performance.now();
      progress.say("Pausing within a few seconds. Press Ctrl-C again to leave at once.");
      pause.abort();
    } else if (performance.now() - pausedAt > SAME_PRESS_MS) {
      progress.stop();
      process.exit(EXIT_CODES.paused);
    }
  };
  for (const signal of PAUSE_SIGNALS) process.on(signal, onSignal);
  try {
    return await drive(
      {
        signal: pause.signal,
        onLog: withPlanOnce(progress),
        onActivity: progress.onActivity,
        onStatus(status) {
          onStatus?.(status);
          progress.onStatus(status);
        },
      },
      progress.say,
    );
  } finally {
    for (const signal of PAUSE_SIGNALS) process.off(signal, onSignal);
    progress.stop();
  }
}
