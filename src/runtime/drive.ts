import { setTimeout as sleep } from "node:timers/promises";
import { Command, isGraphDrained, RunControl, type StateSnapshot } from "@langchain/langgraph";
import type { Logged } from "../db/entries.js";
import { isCancel, readInbox, useDecisions } from "../db/inbox.js";
import type { Decision } from "../engine/decisions.js";
import { cancelling, cancelsNow } from "../engine/guard.js";
import { Run } from "../engine/run.js";
import { describeState, type ThreadStatus } from "../engine/status.js";
import { isProven } from "../engine/verify.js";
import { RUN_KEY } from "../graph/owned.js";
import { announceStop, standingDecisions, type Thread } from "../graph/threads.js";
import type { Budget, JobInput } from "../job/schema.js";
import type { State } from "../state.js";
import type { Context } from "./context.js";
import { settingsFor } from "./settings.js";

export interface DriveOptions {
  /** Replaces the job's default model, from now on. */
  model?: string;
  /** New totals, such as `{ steps: 2000, time: "12h" }`. */
  budget?: JobInput["budget"];
  /** Approves plans and milestones without asking, from now on. Never actions. */
  yes?: boolean;
  /** With `false`, a thread that goes to sleep is returned as `sleeping` instead of waited for. */
  wait?: boolean;
  /** Aborting it pauses the thread. */
  signal?: AbortSignal;
  /** Each line that is added to the thread's log. */
  onLog?(line: Logged): void;
  /** What is about to take time. */
  onActivity?(text: string): void;
  /** After each superstep. */
  onStatus?(status: ThreadStatus): void;
}

/** LangGraph's heap grows a little with each superstep of one call, so a long run is many calls. */
const SLICE_SUPERSTEPS = 500;
/** Through a sleep this short the run stays open, so that polling does not restart its MCP servers. */
const NAP_MS = 60_000;
const SLEEP_POLL_MS = 500;

/** Drives a thread until it ends or waits for something. */
export async function drive(context: Context, { row, state }: Thread, options: DriveOptions): Promise<void> {
  const run = await Run.open(context, row.id, options);
  const pause = () => run.pause(true);
  options.signal?.addEventListener("abort", pause);
  if (options.signal?.aborted) pause();
  let moved = false;
  try {
    run.job = state.job;
    // Cancelling needs no model.
    if (!isCancel(run.row.hold)) await run.changeSettings(settingsFor(run, options));
    const configurable = { thread_id: row.id, [RUN_KEY]: run };
    let snapshot = await context.graph.getState({ configurable });
    // Only what was waiting before this run is lifted by it: a stop that it comes to itself ends it.
    const lifted = (snapshot.values as Partial<State>).waiting?.[0]?.id;

    for (;;) {
      const input = await nextInput(run, snapshot, { ...options, lifted, moved });
      if (input === undefined) break;
      moved = true;
      const control = new RunControl();
      let supersteps = 0;
      try {
        for await (const values of await context.graph.stream(input as null, {
          configurable,
          control,
          streamMode: "values",
        })) {
          if (values.job) options.onStatus?.(describeState(context.home, row, values, run.settings, run.ledger.spent));
          if (++supersteps >= SLICE_SUPERSTEPS) control.requestDrain();
        }
      } catch (error) {
        if (!isGraphDrained(error)) throw error;
      }
      snapshot = await context.graph.getState({ configurable });
    }
  } finally {
    options.signal?.removeEventListener("abort", pause);
    await run.close();
  }
  if (moved && state.job.notify) await announceStop(context, row.id);
}

/** What to give the graph next. `null` carries on from the checkpoint, and `undefined` means that the run is over. */
async function nextInput(
  run: Run,
  snapshot: StateSnapshot,
  options: DriveOptions & { lifted?: string; moved: boolean },
) {
  const { db, thread } = run.lease;
  const state: State = snapshot.values;
  if (!snapshot.createdAt) return { job: run.job };
  if (snapshot.tasks.length === 0) {
    if (state.status !== "cancelled") {
      return state.status === "complete" && (await isProven(db.query, thread, state))
        ? undefined
        : new Command({ goto: "reporter" });
    }
    const lateUndo = run.row.hold === "undo" && !options.moved;
    return lateUndo ? new Command({ update: cancelling(state), goto: "compensator" }) : undefined;
  }
  const [waiting] = state.waiting ?? [];
  if (!waiting || snapshot.tasks.every(({ interrupts }) => interrupts.length === 0)) return null;
  const { hold } = await readInbox(db.query, thread);
  if (cancelsNow(state, hold)) return null;

  const { id, kind, wake_at } = waiting;
  const resume = (decision: Decision) => new Command({ resume: decision });
  const checkpoint = snapshot.config.configurable?.checkpoint_id;
  const [filed] = await standingDecisions(run.services, { row: run.row, state, checkpoint });
  if (filed) {
    await useDecisions(run.lease, [filed.id], checkpoint);
    // Exceptions that were decided one by one before it no longer wait.
    return resume({
      ...filed,
      except: filed.except?.filter((other) => state.waiting.some((entry) => entry.id === other)),
    });
  }
  if (run.settings.yes && (kind === "plan" || kind === "milestone"))
    return resume({ id, decision: "approve", by: "--yes" });

  const lifting = id === options.lifted;
  // Woken, it comes to the pause that was asked for.
  if (wake_at && options.signal?.aborted) return resume({ id, decision: "continue" });
  if (wake_at && !(lifting && options.model)) {
    const ms = msUntilWake(wake_at, run.budget);
    if (ms > (options.wait === false ? 0 : NAP_MS)) return undefined;
    const began = performance.now();
    await sleepUntil(run.services, thread, wake_at, run.budget, options);
    run.lease.discount(performance.now() - began);
    return resume({ id, decision: "continue" });
  }
  // Trying a stuck thread again unchanged would only spend more, for instance at every tick of a cron job.
  const goesOn = kind === "stopped" || (kind === "stuck" && (options.budget || options.model));
  return lifting && goesOn ? resume({ id, decision: "continue" }) : undefined;
}

/** A deadline wakes a thread early, for it to halt. */
const msUntilWake = (wakeAt: string, { deadline = wakeAt }: Budget) =>
  Math.min(Date.parse(wakeAt), Date.parse(deadline)) - Date.now();

/** Returns false if another process has paused or cancelled the thread. It goes by the clock, so a laptop that was closed wakes on time. */
export async function sleepUntil(
  { db }: Pick<Context, "db">,
  thread: string,
  wakeAt: string,
  budget: Budget,
  options: DriveOptions,
) {
  options.onActivity?.(`sleeping until ${wakeAt}`);
  for (let left = msUntilWake(wakeAt, budget); left > 0; left = msUntilWake(wakeAt, budget)) {
    if (options.signal?.aborted) break;
    if ((await readInbox(db.query, thread)).hold) return false;
    await sleep(Math.min(left, SLEEP_POLL_MS));
  }
  return true;
}
