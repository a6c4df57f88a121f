import { Command } from "@langchain/langgraph";
import { BusyError, DatabaseError, messageOf, Stop } from "../../base/errors.js";
import { hasBegun } from "../../db/checkpoints.js";
import { requestWorker, setAdoptable } from "../../db/due.js";
import type { Logged } from "../../db/entries.js";
import { isCancel } from "../../db/inbox.js";
import type { Lease } from "../../db/lease.js";
import type { EventLog } from "../../db/run-events.js";
import { beginAttempt, finishRun, postponeRun, type QueuedRun, saveTrace } from "../../db/runs.js";
import type { LonghaulGraph } from "../../graph/build.js";
import { type DriveResult, type Driver, drive, SHORT_SLEEP_MS } from "../../graph/drive.js";
import type { Observer } from "../../graph/observer.js";
import { Run } from "../../graph/run.js";
import type { Job } from "../../job/schema.js";
import { settingsOf } from "../../job/settings.js";
import { workerEnvironment } from "../../models/remembered.js";
import type { Using } from "../../run/context.js";
import { announceStop, type LastKnown } from "../../status/notify.js";
import type { Thread } from "../../status/read.js";
import type { ThreadServices } from "../services.js";
import { settingsFor } from "../settings.js";

const MAX_CRASHES = 3;
/** How long a run is postponed when another thread has its folder. */
const TRY_AGAIN_MS = 3000;

/** Calls the graph for a queued run, and logs the events to stream to the run's clients. */
export interface RunStream {
  readonly log: EventLog;
  invoke: Driver["invoke"];
  /** A line of the thread's log. */
  custom(line: Logged): void;
  error(error: unknown): void;
}

export type OpenStream = (graph: LonghaulGraph, queued: QueuedRun, lease: Lease) => RunStream;

export interface RunAttempt {
  thread: Thread;
  pending: QueuedRun;
  openStream: OpenStream;
  /** Aborted when the worker stops or the run's turn is over. The run then goes back to the queue. */
  handOff: AbortSignal;
  onProgress(): void;
  onIdle: Observer["onIdle"];
  /** Called when an error that no checkpoint records has ended the attempt. The lease is already released. */
  onFailure(known: LastKnown | undefined, error: unknown): Promise<void>;
}

/** What is to become of a queued run after an attempt. */
type AttemptOutcome = { postponeMs: number } | { finished: true; stopped: boolean; failure?: Failure };

/** `message` is redacted. */
type Failure = { error: unknown; message: string };

/** Takes a queued run as far as this worker can: to its end, to a short sleep, or until a hand-off. */
export async function attempt(
  worker: ThreadServices,
  { thread, pending, openStream, handOff, onProgress, onIdle, onFailure }: RunAttempt,
) {
  const { row, state } = thread;
  const services = { ...worker, env: workerEnvironment(worker.env, settingsOf(row)) };
  let stream: RunStream | undefined;
  const onLog = (line: Logged) => {
    if (line.kind === "result") onProgress();
    stream?.custom(line);
  };
  const run = await Run.open(services, row.id, { onLog, onIdle, handOff, forParent: true });
  run.remember(state);
  let queued: QueuedRun | undefined;
  let outcome: AttemptOutcome | undefined;
  const work = async () => {
    queued = await beginAttempt(run.lease, pending);
    if (!queued) return;
    const opened = openStream(services.graph, queued, run.lease);
    stream = opened;
    const next = await driveQueued(services, run, state.job, queued, opened).then(afterDrive, (error) =>
      afterError(error, run.contextFor(state), opened),
    );
    await opened.log.flush();
    await opened.log.trim();
    outcome = next;
  };
  // The run's row is updated as the lease is released, so a client that sees the run end finds the thread free.
  const close = () =>
    run.close(async (query) => {
      if (queued && outcome)
        await ("postponeMs" in outcome
          ? postponeRun(query, queued, outcome.postponeMs)
          : finishRun(query, queued, outcome.failure?.message));
      await requestWorker(query, row.id);
    });
  try {
    await work().finally(close);
    if (!outcome || "postponeMs" in outcome) return;
    if (outcome.failure) await onFailure(run.lastKnown, outcome.failure.error);
    else if (outcome.stopped) await announceStop(services, row.id);
  } catch (error) {
    // A thread whose lease this worker has lost goes back to the queue.
    if (!(error instanceof BusyError)) await onFailure(run.lastKnown, error);
    throw error;
  }
}

function afterDrive({ handedOff, moved, sleepMs }: DriveResult): AttemptOutcome {
  if (handedOff) return { postponeMs: 0 };
  if (sleepMs !== undefined && sleepMs <= SHORT_SLEEP_MS) return { postponeMs: sleepMs };
  return { finished: true, stopped: moved };
}

/** Records a run's error. Lease and database errors are rethrown, because nothing can be recorded without those. */
async function afterError(
  error: unknown,
  run: Using<"record" | "redact" | "thread">,
  stream: RunStream,
): Promise<AttemptOutcome> {
  if (error instanceof DatabaseError || (error instanceof BusyError && error.thread === run.thread.id)) throw error;
  if (error instanceof BusyError) return { postponeMs: TRY_AGAIN_MS };
  stream.error(error);
  await run.record({ type: "worker_failed", problem: messageOf(error) });
  return { finished: true, stopped: false, failure: { error, message: run.redact(messageOf(error)) } };
}

async function driveQueued(services: ThreadServices, run: Run, job: Job, queued: QueuedRun, { invoke }: RunStream) {
  const { query } = services.db;
  const { id, thread, request, crashes } = queued;
  if (queued.trace) run.telemetry.continueTrace(queued.trace);
  const { position } = run.telemetry;
  if (position && !queued.trace) await saveTrace(query, id, position);
  // A child is started only by its parent, so workers must not adopt it.
  await setAdoptable(query, thread, !run.row.parent);

  if (crashes >= MAX_CRASHES) {
    const reason = `Its worker died ${crashes + 1} times in a row at this step. The log's last call may be the cause.`;
    run.stopper.stopBeforeNextNode(new Stop("failed", reason));
  }
  if (queued.cancelled) run.stopper.pauseSoon();
  run.attemptFor(id);

  const fresh = queued.attempts === 1 || !(await hasBegun(query, thread, id, queued.firstHead));
  const options = { ...(fresh && request.context), wait: false };
  if (!isCancel(run.row.hold)) await run.settings.change(settingsFor(job, run.settings.current, services, options));
  const input = request.command ? new Command(request.command as object) : (request.input ?? null);
  const first = fresh && (input || request.checkpoint_id) ? { input, checkpoint: request.checkpoint_id } : undefined;
  // A run that brings a decision resumes only the stop that the decision names.
  const resumesStop = fresh && !request.unasked && request.command?.resume === undefined;
  return drive(services.graph, run, job, options, {
    invoke,
    first,
    resumesStop,
    isOwnersResume: request.isOwnersResume,
  });
}
