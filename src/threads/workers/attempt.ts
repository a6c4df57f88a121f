import { Command } from "@langchain/langgraph";
import { BusyError, DatabaseError, messageOf, Stop } from "../../base/errors.js";
import { hasBegun } from "../../db/checkpoints.js";
import type { Query } from "../../db/database.js";
import { callWorker, setAdoptable } from "../../db/due.js";
import { isCancel } from "../../db/inbox.js";
import { beginAttempt, finishRun, markAtWork, postponeRun, type QueuedRun, saveTrace } from "../../db/runs.js";
import { Run } from "../../graph/run.js";
import { workerEnvironment } from "../../models/remembered.js";
import { RunStream } from "../../server/upstream/run-stream.js";
import { announceStop, type Thread } from "../../status/read.js";
import { type Driver, type Ending, follow, SHORT_SLEEP_MS } from "../drive.js";
import type { ThreadServices } from "../services.js";
import { settingsFor } from "../settings.js";

const MAX_CRASHES = 3;
/** When another thread has the folder. */
const TRY_AGAIN_MS = 3000;

export interface Assignment {
  /** Aborted when the worker wants its place back. The run is then handed on. */
  leave: AbortSignal;
  onProgress(): void;
}

/** Takes a queued run as far as this worker can: to its end, to a short sleep, or to the end of the assignment. */
export async function attempt(
  worker: ThreadServices,
  { row, state }: Thread,
  pending: QueuedRun,
  assignment: Assignment,
) {
  const services = { ...worker, env: workerEnvironment(worker.env, JSON.parse(row.settings)) };
  let stream: RunStream | undefined;
  const run = await Run.open(services, row.id, {
    onLog(line) {
      if (line.kind === "result") assignment.onProgress();
      stream?.custom(line);
    },
  });
  // The run's row changes together with the release of the lease, so whoever sees it ended finds the thread free.
  let settle: ((query: Query) => Promise<void>) | undefined;
  let stopped = false;
  try {
    const queued = await beginAttempt(run.lease, pending);
    if (!queued) return;
    run.job = state.job;
    stream = new RunStream(services.graph, queued, run.lease);
    const outcome = await carryOut(services, run, queued, { invoke: stream.invoke, leave: assignment.leave }).catch(
      (error) => {
        if (error instanceof DatabaseError || (error instanceof BusyError && error.thread === row.id)) throw error;
        return error instanceof BusyError ? { waitMs: TRY_AGAIN_MS } : { error };
      },
    );
    if ("error" in outcome) {
      stream.error(outcome.error);
      await run.record({ kind: "notice", text: `A worker could not run it: ${messageOf(outcome.error)}` });
    }
    await stream.log.flush();
    await stream.log.trim();
    const { sleepMs, left, moved } = outcome as Partial<Ending>;
    const waitMs =
      "waitMs" in outcome ? outcome.waitMs : left ? 0 : Number(sleepMs) <= SHORT_SLEEP_MS ? sleepMs : undefined;
    const error = "error" in outcome ? run.redact(messageOf(outcome.error)) : undefined;
    stopped = moved === true && waitMs === undefined;
    settle = (query) => (waitMs === undefined ? finishRun(query, queued, error) : postponeRun(query, queued, waitMs));
  } finally {
    await run.close(async (query) => {
      await settle?.(query);
      await callWorker(query, row.id);
    });
  }
  if (stopped) await announceStop(services, row.id);
}

async function carryOut(
  services: ThreadServices,
  run: Run,
  queued: QueuedRun,
  driver: Pick<Driver, "invoke" | "leave">,
) {
  const { query } = services.db;
  const { id, thread, request, crashes } = queued;
  run.telemetry.parent = queued.trace ?? undefined;
  const { position } = run.telemetry;
  if (position && !queued.trace) await saveTrace(query, id, position);
  await setAdoptable(query, thread, true);

  if (crashes >= MAX_CRASHES) {
    run.pausing = new Stop(
      "failed",
      `Its worker died ${crashes + 1} times in a row at this step. The log's last call may be the cause.`,
    );
  }
  if (queued.cancelled) run.pause(true);
  run.queuedAs = id;
  run.beforeWork = () => markAtWork(run.lease, id);

  const fresh = queued.attempts === 1 || !(await hasBegun(query, thread, id, queued.firstHead));
  const options = { ...(fresh && request.context), wait: false };
  if (!isCancel(run.row.hold)) await run.changeSettings(settingsFor(run, options));
  const input = request.command ? new Command(request.command as object) : (request.input ?? null);
  const first = fresh && (input || request.checkpoint_id) ? { input, checkpoint: request.checkpoint_id } : undefined;
  // A decision names what it lifts.
  const lifts = fresh && !request.unasked && request.command?.resume === undefined;
  return follow(services, run, options, { ...driver, first, lifts });
}
