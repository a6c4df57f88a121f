import { setTimeout as sleep } from "node:timers/promises";
import { BusyError, ForgeError } from "../../base/errors.js";
import { isUsedUp } from "../../budget/shares.js";
import { GitRefused } from "../../checkout/repository/owners-git.js";
import { isCancel } from "../../db/inbox.js";
import type { ThreadRow } from "../../db/threads.js";
import { hasEnded, replaceSettings } from "../../db/threads.js";
import type { DriveOptions } from "../../graph/drive.js";
import { settingsOf } from "../../job/settings.js";
import { freeBudget } from "../../run/shared-budget.js";
import type { ThreadStatus } from "../../status/describe.js";
import { handleOf } from "../../status/next.js";
import { statusOf } from "../../status/read.js";
import type { Tended } from "../pulls/tend.js";
import { tend } from "../pulls/tend.js";
import { resume, runUnlessPaused } from "../run-to-stop.js";
import type { ThreadServices } from "../services.js";
import type { Outcome, Task, Tasks } from "./task.js";

/*
 * Runs threads in turns, under one budget. In the first turn each thread may spend only a share of what is left, so
 * that a stuck thread cannot starve the others. Threads that used up their share then get the rest.
 */

/** A thread's share is a quarter of the remaining budget, unless fewer tasks are left or more run at once. */
const WAYS = 4;

export interface TaskOptions extends DriveOptions {
  /** Keeps running until each pull request is merged or closed. */
  watch?: boolean;
  /** The interval at which the forge is polled. */
  everyMs?: number;
  /** Whether the owner resumed this particular thread, which lifts a pause and a safety stop. */
  isResume?: boolean;
  onNotice?(text: string): void;
}

interface Progress extends Outcome {
  isOver?: boolean;
  /** Whether the task has had a turn in this process. */
  hasRun?: boolean;
}

/** A cause that has stopped this many threads, such as a wrong key, would stop the next thread too. */
const MOST_BROKEN = 3;

const isBroken = ({ thread }: Progress) => thread?.status === "blocked" || thread?.status === "failed";

export async function runTasks(services: ThreadServices, set: Tasks, options: TaskOptions): Promise<Outcome[]> {
  const { watch = false, everyMs = 60_000, signal, onNotice } = options;
  const progress = new Map(
    set.tasks.map((task): [Task, Progress] => [
      task,
      { task: task.label, status: "paused", reason: "It was not begun." },
    ]),
  );
  const stateOf = (task: Task) => progress.get(task) as Progress;
  const turn = (task: Task, ways: number, runsAgain = false) =>
    takeTurn(services, set, { task, ways, runsAgain }, stateOf(task), options).catch((error) => {
      if (!(error instanceof ForgeError || error instanceof GitRefused)) throw error;
      // Watching survives an outage, but ends on a refusal. No work is lost, as the same command resumes it.
      const isOver = error instanceof ForgeError && !error.mayHaveHappened;
      Object.assign(stateOf(task), { status: "blocked", reason: error.message, isOver });
      if (watch) onNotice?.(error.message);
    });
  const isStopped = () =>
    signal?.aborted ||
    [...progress.values()].filter((each) => isBroken(each) && !each.thread?.waiting[0]?.safety).length >= MOST_BROKEN;

  async function lookAtAll(): Promise<void> {
    const queue = set.tasks.filter((task) => !stateOf(task).isOver);
    const { parallel = 1 } = set;
    const cutShort: Task[] = [];
    let atWork = 0;
    const work = async () => {
      for (let task = queue.shift(); task && !isStopped(); task = queue.shift()) {
        const wasHalted = stateOf(task).thread?.status === "halted";
        const ways = Math.min(queue.length + 1, Math.max(WAYS, parallel - atWork++));
        await turn(task, ways).finally(() => atWork--);
        if (stateOf(task).thread?.status === "halted" && !wasHalted && ways > 1) cutShort.push(task);
      }
    };
    const failure = (await Promise.allSettled(Array.from({ length: parallel }, work))).find(
      ({ status }) => status === "rejected",
    );
    if (failure) throw (failure as PromiseRejectedResult).reason;
    for (const task of cutShort) if (!isStopped()) await turn(task, 1, true);
  }

  await lookAtAll();
  const isWatched = (each: Progress) => !each.isOver && each.status !== "halted" && !isBroken(each);
  for (let isFirst = true; watch && !isStopped() && [...progress.values()].some(isWatched); isFirst = false) {
    if (isFirst) onNotice?.("Watching for comments, CI and the base. Ctrl-C ends that.");
    if (await sleep(everyMs, false, { signal }).catch(() => true)) break;
    await lookAtAll();
  }
  return [...progress.values()].map(({ isOver: _over, hasRun: _run, ...outcome }) => outcome);
}

async function takeTurn(
  services: ThreadServices,
  { tasks, total, site }: Tasks,
  { task, ways, runsAgain }: { task: Task; ways: number; runsAgain: boolean },
  progress: Progress,
  options: TaskOptions,
): Promise<void> {
  const { query } = services.db;
  const shares = total && { total, members: tasks.map(({ member }) => member), ways };
  const opened = await task.open();
  if (typeof opened === "string")
    return void Object.assign(progress, { status: "skipped", reason: opened, isOver: true });
  let isFirstRun = !progress.hasRun || runsAgain;
  progress.hasRun = true;

  async function run(row: ThreadRow): Promise<ThreadStatus> {
    const status = await statusOf(services, row.id);
    // A thread that has stopped in this process goes on only when something has changed for it.
    const isDue = isFirstRun || isCancel(row.hold) || ["paused", "sleeping"].includes(status.status);
    if (hasEnded(row) && status.status !== "paused") return status;
    if (row.live || !isDue) return status;
    if (shares) await replaceSettings(query, row.id, JSON.stringify({ ...settingsOf(row), shares }));
    if (shares && row.status === null && isUsedUp(await freeBudget(query, shares)))
      return { ...status, status: "halted", reason: "The budget was spent before its turn.", crashed: undefined };
    if (tasks.length > 1) options.onNotice?.(`\n${task.label}: thread ${handleOf(status)}`);
    const isResume = options.isResume && isFirstRun;
    const own = { ...options, budget: isResume ? options.budget : undefined };
    isFirstRun = false;
    try {
      progress.thread = await (isResume ? resume(services, row.id, own) : runUnlessPaused(services, row, own));
      return progress.thread;
    } catch (error) {
      if (error instanceof BusyError) return statusOf(services, row.id);
      throw error;
    }
  }

  const { watch: watches = false, everyMs = 60_000 } = options;
  const tended: Tended = site
    ? await tend(site, opened.id, { run, watches, everyMs })
    : { status: await run(opened), isOver: true };
  const { status: thread, refused: reason, isOver } = tended;
  Object.assign(progress, { thread, status: reason ? "needs_human" : thread.status, reason, isOver });
}
