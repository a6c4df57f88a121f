import { setTimeout as sleep } from "node:timers/promises";
import type { Query } from "../../db/database.js";
import { readStream } from "../../db/run-events.js";
import { findRun, type QueuedRun } from "../../db/runs.js";
import { findById } from "../../db/threads.js";
import type { StreamEvent } from "../upstream/run-stream.js";

/* Streams are read from the database by polling, so any server can serve any run, also behind a pooler. */

const POLL_MS = { first: 25, last: 500 };

export const isOver = ({ status }: QueuedRun): boolean => status !== "pending" && status !== "running";

/** @param after The last event that the client has. If undefined, this waits for the end and yields no events. */
export async function* followRun(query: Query, id: string, after: number | undefined, signal: AbortSignal) {
  const run = await findRun(query, id);
  const ended = async () => {
    const now = await findRun(query, id);
    return !now || isOver(now);
  };
  if (run)
    yield* tail(
      (last) => (after === undefined ? [] : readStream(query, run.thread, id, last)),
      after ?? 0,
      ended,
      signal,
    );
}

/** Every run's events, for as long as the thread exists. */
export function followThread(query: Query, thread: string, after: number, signal: AbortSignal) {
  return tail(
    (last) => readStream(query, thread, undefined, last),
    after,
    async () => !(await findById(query, thread)),
    signal,
  );
}

async function* tail(
  read: (after: number) => ReturnType<typeof readStream> | [],
  after: number,
  ended: () => Promise<boolean>,
  signal: AbortSignal,
): AsyncGenerator<StreamEvent & { id: string }> {
  let last = after;
  for (let pause = POLL_MS.first; !signal.aborted; ) {
    // The run's state is read before its events, so that the events written just before the end are not missed.
    const over = await ended();
    const page = await read(last);
    for (const { id, body } of page) {
      yield { ...JSON.parse(body), id };
      last = Number(id);
    }
    if (over && page.length === 0) return;
    pause = page.length > 0 ? POLL_MS.first : Math.min(POLL_MS.last, pause * 1.2);
    if (!over) await sleep(pause);
  }
}
