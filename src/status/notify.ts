import type { Env } from "../base/environment.js";
import { BusyError, DatabaseError, messageOf, UsageError } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { findById, findThread } from "../db/threads.js";
import { logUnowned } from "../db/transcript.js";
import type { Event } from "../events/events.js";
import type { Job } from "../job/schema.js";
import { isOnlyAPart, settingsOf } from "../job/settings.js";
import { redactor, secretVariables } from "../models/secrets.js";
import { runInProcessGroup } from "../sandbox/process.js";
import type { ThreadStatus } from "./describe.js";
import type { NotifyEvent } from "./message.js";
import { bodyFor, formatOf } from "./message.js";
import { loadThread, type Reader, readStatus, type Thread } from "./read.js";

const LIMIT_MS = 10_000;

/** Tells the owner's hook. It never throws: a failure goes into the thread's log. */
export async function notify(
  env: Env,
  job: Job,
  status: ThreadStatus,
  event: NotifyEvent,
  record: (event: Event) => Promise<void>,
): Promise<void> {
  const { run, url, cwd = ".", headers = {}, format, on } = job.notify ?? {};
  if (on && !on.some((wanted) => wanted === (event === "stop" ? status.status : event))) return;
  const command = async (line: string) => {
    const secrets = secretVariables(job);
    const allowed = Object.entries(env).flatMap(([name, value]) =>
      value && !secrets.includes(name) ? [[name, value]] : [],
    );
    const options = {
      cwd,
      env: Object.fromEntries(allowed),
      timeoutMs: LIMIT_MS,
      input: bodyFor("json", status, event).body,
    };
    const { exitCode, timedOut, output } = await runInProcessGroup(["/bin/sh", "-c", line], options);
    if (exitCode !== 0) throw new Error(timedOut ? "it timed out" : `exit code ${exitCode}. ${output}`);
  };
  const variable = (name: string) => {
    if (!env[name]) throw new Error(`${name} is not set`);
    return env[name].trim();
  };
  const post = async (written: string) => {
    const address = written.startsWith("$") ? variable(written.slice(1)) : written;
    const { type, body } = bodyFor(format ?? formatOf(address), status, event);
    const own = Object.entries(headers).map(([header, name]) => [header, variable(name)]);
    const response = await fetch(address, {
      method: "POST",
      headers: { "content-type": type, ...Object.fromEntries(own) },
      body,
      redirect: "error",
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  };
  for (const result of await Promise.allSettled([run && command(run), url && post(url)])) {
    if (result.status === "fulfilled") continue;
    const problem = oneLine(redactor(job, env)(messageOf(result.reason)), 300);
    await record({ type: "notify_failed", problem }).catch(() => {});
  }
}

/** Tells the owner's hook of a stop. By now the lease is free and the checkpoint saved, so the hook can act on it. */
export async function announceStop(
  services: Reader & { env: Env },
  id: string,
  head?: Omit<Thread, "row">,
): Promise<void> {
  const row = await findThread(services.db.query, id);
  const thread = head ? { ...head, row } : await loadThread(services, row);
  if (!thread?.state.job.notify || thread.state.status === "running") return;
  const status = await readStatus(services, thread);
  if (status.status === "halted" && isOnlyAPart(settingsOf(row).shares)) return;
  await notify(services.env, thread.state.job, status, "stop", (event) => logUnowned(services.db.query, id, event));
}

/** What a process last knew of a thread that it was driving. */
export interface LastKnown {
  job: Job;
  status: ThreadStatus;
}

/**
 * Tells the owner's hook that an error has ended a run, which no checkpoint says. The database may be the cause, so this
 * works without it. It never throws.
 */
export async function announceFailure(
  { db, env }: Pick<Reader, "db"> & { env: Env },
  known: LastKnown | undefined,
  error: unknown,
): Promise<void> {
  if (!known?.job.notify) return;
  const { job, status: before } = known;
  // A thread that another process has taken over has not stopped.
  if (error instanceof BusyError && (await findById(db.query, before.thread).catch(() => undefined))?.live) return;
  const isOwnersToMend = [DatabaseError, BusyError, UsageError].some((kind) => error instanceof kind);
  const { wake_at: _wakeAt, outage: _outage, crashed: _crashed, summary: _summary, ...lasting } = before;
  const status: ThreadStatus = {
    ...lasting,
    status: isOwnersToMend ? "blocked" : "failed",
    reason: redactor(job, env)(messageOf(error)),
    waiting: [],
  };
  await notify(env, job, status, "stop", (event) => logUnowned(db.query, before.thread, event));
}
