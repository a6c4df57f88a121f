import { setTimeout as sleep } from "node:timers/promises";
import { Command, isGraphDrained, RunControl, type StateSnapshot } from "@langchain/langgraph";
import { cancelling, cancelsNow } from "../attempts/stops.js";
import { isProven } from "../checks/proof.js";
import { hasNewNote } from "../context/steering.js";
import type { Logged } from "../db/entries.js";
import { markDecisionsUsed, readInbox } from "../db/inbox.js";
import type { Budget, Job, JobInput } from "../job/schema.js";
import { budgetOf } from "../job/settings.js";
import type { Services } from "../run/context.js";
import { stopIn } from "../run/waiting.js";
import type { State } from "../state.js";
import { type Decision, decisionByAmendment } from "../status/decisions.js";
import type { ThreadStatus } from "../status/describe.js";
import { standingDecisions } from "../status/read.js";
import { RUN_KEY } from "./leased.js";
import type { Run } from "./run.js";

export interface DriveOptions {
  /** Replaces the job's default model for this and later runs, and clears the models' learned limits. */
  model?: string;
  /** New totals, such as `{ steps: 2000, time: "12h" }`. */
  budget?: JobInput["budget"];
  /** The price per million tokens of the models that have no known price, or else of the executor's model. */
  price?: NonNullable<NonNullable<JobInput["models"]>["default"]>["price"];
  /** Approves plans and milestones without asking, in this and later runs. It never approves actions. */
  yes?: boolean;
  /** With `false`, a thread that goes to sleep is returned as `sleeping` instead of waited for. */
  wait?: boolean;
  /** Leaves the thread to `longhaul worker` or `longhaul serve`, and returns at once. */
  detach?: boolean;
  /** Aborting this signal pauses the thread. */
  signal?: AbortSignal;
  /** Called for each line that is added to the thread's log. */
  onLog?(line: Logged): void;
  /** Called before slow work, with a description of that work. */
  onActivity?(text: string): void;
  /** Called after each superstep. */
  onStatus?(status: ThreadStatus): void;
}

/** How a run differs between the foreground and a worker. */
export interface Driver {
  /** The graph's first input, and the checkpoint to start at. By default the run continues from the head. */
  first?: { input: unknown; checkpoint?: string };
  /** Whether this run resumes the thread from the stop that it was in before. */
  resumesStop: boolean;
  /** Whether the owner asked for this run with `resume`. Any other run needs a decision to get past a safety stop. */
  isOwnersResume?: boolean;
  /** Calls the graph once, and follows it to its end. */
  invoke(input: unknown, config: { configurable: Record<string, unknown>; control: RunControl }): Promise<void>;
}

/** LangGraph's heap grows with each superstep of one call, so a long run is split into calls of this length. */
const SLICE_MS = 60_000;
/**
 * A run stays open through a sleep this short, so that a model that polls does not restart its MCP servers each time.
 */
export const SHORT_SLEEP_MS = 60_000;
const SLEEP_POLL_MS = 500;

export interface DriveResult {
  /** The graph was called at least once. */
  moved: boolean;
  /** The run ended because its worker had to hand it off. */
  handedOff: boolean;
  /** Set if the thread is now asleep. */
  sleepMs?: number;
}

/** Calls the graph repeatedly, until there is no more input for it. */
export async function drive(
  graph: { getState(config: { configurable: Record<string, unknown> }): Promise<StateSnapshot> },
  run: Run,
  job: Job,
  options: DriveOptions,
  driver: Driver,
): Promise<DriveResult> {
  const configurable = { thread_id: run.row.id, [RUN_KEY]: run };
  const { handOff } = run.stopper;
  let { first } = driver;
  let snapshot = await graph.getState({ configurable: { ...configurable, checkpoint_id: first?.checkpoint } });
  // Only the stop that the thread was already in is resumed. A stop that this run reaches ends the run.
  const { waiting } = snapshot.values as Partial<State>;
  const stopToResume =
    driver.resumesStop && (!stopIn(waiting)?.safety || driver.isOwnersResume) ? waiting?.[0]?.id : undefined;
  for (let moved = false; ; moved = true) {
    const input = first ? first.input : await nextInput(run, job, snapshot, { ...options, stopToResume, moved });
    if (input === undefined) {
      const wakeAt = stopIn((snapshot.values as State).waiting)?.wake_at;
      const sleepMs = wakeAt ? Math.max(0, msUntilWake(wakeAt, budgetOf(job, run.settings.current))) : undefined;
      return { moved, handedOff: false, sleepMs };
    }
    const { control, dispose } = sliceControl(handOff);
    const drained = await driver
      .invoke(input, { configurable: { ...configurable, checkpoint_id: first?.checkpoint }, control })
      .then(
        () => false,
        (error) => isGraphDrained(error) || Promise.reject(error),
      )
      .finally(dispose);
    if (drained && handOff?.aborted) return { moved: true, handedOff: true };
    first = undefined;
    snapshot = await graph.getState({ configurable });
    const atBreakpoint = !drained && snapshot.tasks.some(({ interrupts }) => interrupts.length === 0);
    if (atBreakpoint) return { moved: true, handedOff: false };
  }
}

/** Ends one call of the graph between two supersteps, when its time is up or the worker must hand the run off. */
function sliceControl(handOff: AbortSignal | undefined) {
  const control = new RunControl();
  const drain = () => control.requestDrain();
  const timer = setTimeout(drain, SLICE_MS);
  handOff?.addEventListener("abort", drain);
  if (handOff?.aborted) drain();
  const dispose = () => {
    clearTimeout(timer);
    handOff?.removeEventListener("abort", drain);
  };
  return { control, dispose };
}

/** What to give the graph next. `null` carries on from the checkpoint, and `undefined` means that the run is over. */
async function nextInput(
  run: Run,
  job: Job,
  snapshot: StateSnapshot,
  options: DriveOptions & { stopToResume?: string; moved: boolean },
) {
  const { db, thread } = run.lease;
  const state: State = snapshot.values;
  if (!snapshot.createdAt) return { job };
  if (snapshot.tasks.length === 0) {
    if (state.status !== "cancelled") {
      const proven = state.status === "complete" && (await isProven(db.query, thread, state));
      return proven && !(await hasNewNote(db.query, thread, state)) ? undefined : new Command({ goto: "reporter" });
    }
    const lateUndo = run.row.hold === "undo" && !options.moved;
    return lateUndo ? new Command({ update: cancelling(state), goto: "compensator" }) : undefined;
  }
  const [waiting] = state.waiting ?? [];
  if (!waiting || snapshot.tasks.every(({ interrupts }) => interrupts.length === 0)) return null;
  const { hold } = await readInbox(db.query, thread);
  if (cancelsNow(state, hold)) return null;

  const { id, kind } = waiting;
  const wake_at = stopIn(state.waiting)?.wake_at;
  const resume = (decision: Decision) => new Command({ resume: decision });
  const checkpoint = snapshot.config.configurable?.checkpoint_id;
  const [filed] = await standingDecisions(run.services, { row: run.row, state, checkpoint });
  if (filed) {
    await markDecisionsUsed(run.lease, [filed.id], checkpoint);
    // Drop the ids in `except` that have since been decided one by one, as they would make the decision invalid.
    return resume({
      ...filed,
      except: filed.except?.filter((other) => state.waiting.some((entry) => entry.id === other)),
    });
  }
  const resuming = id === options.stopToResume;
  if (resuming && id === run.settings.current.answeredByAmendment) return resume(decisionByAmendment(waiting));
  if (run.settings.current.yes && (kind === "plan" || (kind === "milestone" && !("opinion" in waiting))))
    return resume({ id, decision: "approve", by: "--yes" });

  const budget = budgetOf(job, run.settings.current);
  // A pause was requested during the sleep. The thread is woken, so that its next node can record the pause.
  if (wake_at && options.signal?.aborted) return resume({ id, decision: "continue" });
  if (wake_at && !(resuming && options.model)) {
    const ms = msUntilWake(wake_at, budget);
    if (ms > (options.wait === false ? 0 : SHORT_SLEEP_MS)) return undefined;
    await run.lease.offTheClock(() => sleepUntil(run.services, thread, wake_at, budget, options));
    return resume({ id, decision: "continue" });
  }
  // Retrying a stuck thread with nothing changed would only waste money, for instance at every tick of a cron job.
  const goesOn = kind === "stopped" || (kind === "stuck" && (options.budget || options.model));
  return resuming && goesOn ? resume({ id, decision: "continue" }) : undefined;
}

/** The time until a sleeping thread wakes. If the deadline comes first, the thread wakes then so that it can halt. */
export const msUntilWake = (wakeAt: string, { deadline = wakeAt }: Budget) =>
  Math.min(Date.parse(wakeAt), Date.parse(deadline)) - Date.now();

/**
 * Sleeps until the thread is due. Returns false if another process has paused or cancelled it. The wait goes by the
 * wall clock, so a laptop that was closed wakes on time.
 */
export async function sleepUntil(
  { db }: Pick<Services, "db">,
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
