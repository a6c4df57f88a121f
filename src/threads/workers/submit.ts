import { BusyError, UsageError } from "../../base/errors.js";
import type { Query } from "../../db/database.js";
import { requestWorker } from "../../db/due.js";
import { liftHolds, setHold } from "../../db/inbox.js";
import { cancelRuns, insertRun, listRuns, type NewRun, type QueuedRun, unfinishedRuns } from "../../db/runs.js";
import { assertNoChild, findById, lockThread, offerJob } from "../../db/threads.js";
import { parseInput } from "../../graph/input.js";

/** More waiting runs than this on one thread mean a client in a loop, or a cron that fires faster than its runs end. */
const MAX_WAITING_RUNS = 100;

/** Queues a run. Its strategy decides whether it waits for other runs, replaces them or fails. Needs a transaction. */
export async function submit(query: Query, run: NewRun): Promise<QueuedRun> {
  const { thread, strategy, request } = run;
  await lockThread(query, thread);
  const row = await findById(query, thread);
  if (!row) throw new UsageError(`There is no thread "${thread}".`);
  assertNoChild(row);
  if (!request.input && !row.job && !row.status)
    throw new UsageError("The input needs a job, a goal or a human message.");
  const others = (await unfinishedRuns(query, thread)).filter(({ id }) => id !== run.id);
  if (strategy === "reject" && (row.live || others.length > 0)) {
    throw new BusyError("The thread is already running. Wait, or choose another multitask_strategy.", thread);
  }
  if (strategy === "interrupt" && row.live && row.queued !== "running") {
    throw new BusyError("A command or a program is running this thread, and not a worker. Pause it first.", thread);
  }
  if (strategy === "interrupt") await interrupt(query, others);
  else if (others.length >= MAX_WAITING_RUNS) throw new BusyError(`${others.length} runs are already waiting.`, thread);

  if (!request.unasked && (others.length === 0 || strategy === "interrupt")) await liftHolds(query, thread, ["pause"]);
  if (request.input) await offerJob(query, thread, JSON.stringify((parseInput(request.input) as { job: unknown }).job));
  return insertRun(query, run);
}

/** Ends runs and leaves their threads paused. Their work so far is kept. */
export async function interrupt(query: Query, runs: QueuedRun[]): Promise<void> {
  await cancelRuns(
    query,
    runs.map(({ id }) => id),
  );
  for (const { id, thread, status, attempts } of runs) {
    const [latest] = status === "success" ? await listRuns(query, { thread, limit: 1 }) : [];
    const parked = latest?.id === id && (await findById(query, thread))?.status === "sleeping";
    // The thread is asleep or between two workers, and must not be woken.
    if (parked || (status === "pending" && attempts > 0)) await setHold(query, thread, "pause");
    await requestWorker(query, thread);
  }
}
