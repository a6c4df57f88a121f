import { Hono } from "hono";
import { messageOf, UsageError } from "../../base/errors.js";
import type { RunRequest } from "../../db/runs.js";
import { findThread, lockThread } from "../../db/threads.js";
import { workerEnvironment } from "../../models/remembered.js";
import { submit } from "../../threads/workers/submit.js";
import { type Backend, refuse } from "../backend.js";

/* What Longhaul's own routes and the page's have in common. */

/** For routes under `/:thread`, which may be a name or the start of an id. They get the whole id. */
export const threadRoutes = ({ db }: Backend) =>
  new Hono<{ Variables: { id: string } }>().use(async (c, next) => {
    const row = await findThread(db.query, c.req.param("thread") ?? "").catch((error) => {
      if (error instanceof UsageError) refuse(404, messageOf(error));
      throw error;
    });
    c.set("id", row.id);
    await next();
  });

/** Queues a run for a worker. An unasked one is skipped if the thread is already running or queued. */
export async function queueRun(
  backend: Backend,
  thread: string,
  request: RunRequest,
  strategy: "reject" | "interrupt" = "reject",
) {
  const { db, longhaul } = backend;
  await db.transaction(async (query) => {
    await lockThread(query, thread);
    const { live, queued } = await findThread(query, thread);
    if (!request.unasked || !(live || queued)) await submit(query, { thread, request, strategy });
  });
  backend.nudge();
  return longhaul.status(thread);
}

/** After a decision: has the thread go on, if it now can. For a child, that is its parent. */
export async function goOnIfDecided(backend: Backend, thread: string) {
  const status = await backend.longhaul.status(thread);
  const { parent } = status;
  if (parent) await goOnIfDecided(backend, parent);
  return status.status === "paused" && !parent ? queueRun(backend, thread, { unasked: true }) : status;
}

/** A thread's models are looked for where its worker would look. */
export async function asWorker(backend: Backend, thread: string): Promise<Backend> {
  const { settings } = await findThread(backend.db.query, thread);
  return { ...backend, env: workerEnvironment(backend.env, JSON.parse(settings)) };
}
