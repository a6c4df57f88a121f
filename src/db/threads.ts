import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { UsageError } from "../base/errors.js";
import { storable } from "../base/text.js";
import type { Query } from "./database.js";
import type { Hold } from "./inbox.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";
import { UNFINISHED } from "./runs.js";
import { NEED } from "./schema/5-page.js";

export interface ThreadRow {
  id: string;
  name: string | null;
  /**
   * The job as JSON. It is kept here as well as in state, so that a thread killed before its first checkpoint can still
   * start.
   */
  job: string | null;
  /** The job as its owner last amended it, as JSON. It outranks the one in state. */
  amendedJob: string | null;
  /** The job as its owner last wrote it whole, without the flags of any run, as JSON. */
  writtenJob: string | null;
  /** JSON. */
  settings: string;
  /** An id that is shared by a thread and all its forks. */
  root: string;
  /** For a child: the thread whose items it works on. */
  parent: string | null;
  /** The parent has merged this child's work, or has abandoned it. */
  retired: boolean;
  hold: Hold | null;
  /** The status in the thread's head checkpoint. */
  status: string | null;
  adoptable: boolean;
  live: boolean;
  /** The thread's oldest unfinished run is waiting for a worker, or has been taken by one. */
  queued: "pending" | "running" | null;
}

async function select(query: Query, clause: string, values: unknown[]): Promise<ThreadRow[]> {
  const rows = await query<Omit<ThreadRow, "live"> & Ownership>(
    `select id, name, job, amended_job as "amendedJob", written_job as "writtenJob", settings, hold, status, adoptable,
       coalesce(root, id) as root, parent, retired, ${OWNERSHIP},
       (select r.status from longhaul.runs r where r.thread_id = t.id and ${UNFINISHED} order by seq limit 1) as queued
     from (select * from longhaul.threads where not removed) t ${clause}`,
    values,
  );
  return rows.map(({ owner, unexpired, ...row }) => ({ ...row, live: isLive({ owner, unexpired }) }));
}

/** Normalises whitespace, so that names which differ only in whitespace are the same name. */
const tidyName = (name: string) => storable(name).trim().replace(/\s+/g, " ");

/**
 * Creates a thread, or returns the one that already has this name or id.
 * @param root The family whose stored outputs and snapshots it is to share.
 * @param written The job without its flags.
 */
export async function createThread(
  query: Query,
  name: string | undefined,
  job: string,
  settings: string,
  { root, id = randomUUID(), written = job }: { root?: string; id?: string; written?: string } = {},
): Promise<ThreadRow> {
  const values = [id, name && tidyName(name)];
  await query(
    `insert into longhaul.threads (id, name, job, settings, root, written_job) values ($1, $2, $3, $4, $5, $6)
     on conflict do nothing`,
    [...values, job, settings, root, written],
  );
  const [row] = await select(query, "where id = $1 or name = $2", values);
  return row as ThreadRow;
}

export async function findById(query: Query, id: string): Promise<ThreadRow | undefined> {
  return (await select(query, "where id = $1", [storable(id)]))[0];
}

/** Also tries the name as given, because whitespace in names was not normalised before schema 8. */
export async function findByName(query: Query, name: string): Promise<ThreadRow | undefined> {
  return (await select(query, "where name in ($1, $2) order by name = $1 desc", [storable(name), tidyName(name)]))[0];
}

/** Throws for a child thread, which can only be viewed, answered and steered. Other commands need its parent. */
export function assertNoChild({ parent }: Pick<ThreadRow, "parent">): void {
  if (parent) throw new UsageError(`This thread works on an item of thread ${parent}. Name that one instead.`);
}

/** Finds a thread by its id, its name, or a unique prefix of its id. */
export async function findThread(query: Query, reference: string): Promise<ThreadRow> {
  const text = storable(reference);
  const named = "where id = $1 or name in ($1, $2) order by id = $1 desc, name = $1 desc";
  const [exact] = await select(query, named, [text, tidyName(text)]);
  if (exact) return exact;
  const [only, other] = text ? await select(query, "where starts_with(id, lower($1)) limit 2", [text]) : [];
  if (!only) throw new UsageError(`There is no thread "${text}".`, { onCommandLine: "longhaul ls" });
  if (other) throw new UsageError(`"${text}" starts more than one thread's id. Give more of it.`);
  return only;
}

/** Lists threads, newest first. Like the other lists, it leaves out child threads. */
export function listThreads(query: Query, limit: number | null): Promise<ThreadRow[]> {
  return select(query, "where parent is null order by created_at desc limit $1", [limit]);
}

/** The latest thread that works in one of these folders of this machine, or on a copy of one. */
export async function findLatestIn(query: Query, folders: string[]): Promise<ThreadRow | undefined> {
  const clause = `where parent is null and (id in (select thread_id from longhaul.folders where host = $1 and path = any($2))
    or exists (select from unnest($3::text[]) as start where strpos(job, start) > 0)) order by created_at desc limit 1`;
  return (await select(query, clause, [hostname(), folders, folders.map(asInJob)]))[0];
}

const asInJob = (folder: string) => `"workspace":{"path":${JSON.stringify(folder)}`;

const NOT_ENDED = "parent is null and coalesce(status, '') not in ('complete', 'cancelled')";

/** The unfinished threads that were begun on this folder, newest first. */
export function listUnfinishedIn(query: Query, folder: string): Promise<ThreadRow[]> {
  return select(query, `where ${NOT_ENDED} and strpos(job, $1) > 0 order by created_at desc`, [asInJob(folder)]);
}

/** The unfinished threads of a family that were begun with this job, newest first. */
export function listUnfinishedWithJob(query: Query, root: string, job: string): Promise<ThreadRow[]> {
  return select(query, `where ${NOT_ENDED} and root = $1 and job = $2 order by created_at desc`, [root, job]);
}

/** Takes a lock that makes other find-or-create callers wait until this transaction ends. */
export async function lockCreation(query: Query): Promise<void> {
  await query("select pg_advisory_xact_lock(hashtext('longhaul.creation'))");
}

/**
 * Lists the threads that need a person first, and among equals the latest to change. A thread with no job yet is left
 * out.
 * @param search The start of an id, or a part of a name or a goal.
 */
export function listByNeed(query: Query, limit: number, offset: number, search = ""): Promise<ThreadRow[]> {
  const goal = `substring(coalesce(amended_job, job) from '"goal":"((?:[^"\\\\]|\\\\.)*)"')`;
  const matching = `not exists (select from unnest($3::text[], $4::text[]) as word (plain, json) where not coalesce(
    starts_with(id, lower(plain)) or strpos(lower(name), lower(plain)) > 0 or strpos(lower(${goal}), lower(json)) > 0, false))`;
  const clause = `where parent is null and (job is not null or status is not null) and ${matching}
    order by ${NEED} desc, updated_at desc limit $1 offset $2`;
  const words = storable(search).split(/\s+/).filter(Boolean);
  return select(query, clause, [limit, offset, words, words.map((word) => JSON.stringify(word).slice(1, -1))]);
}

/** The ids of the threads that `continue` has made from this one, oldest first. */
export async function listFollowUps(query: Query, { id, root }: ThreadRow): Promise<string[]> {
  const sql = `select id from longhaul.threads
    where root = $1 and parent is null and not removed and strpos(settings, $2) > 0 order by created_at limit 20`;
  return (await query<{ id: string }>(sql, [root, `"follows":{"thread":${JSON.stringify(id)}`])).map((row) => row.id);
}

/** Locks the thread's row, so that others who queue a run on it wait until this transaction ends. */
export async function lockThread(query: Query, id: string): Promise<void> {
  await query("select from longhaul.threads where id = $1 for no key update", [id]);
}

/** Gives a thread its job, unless it has one. */
export async function offerJob(query: Query, thread: string, job: string): Promise<void> {
  await query(
    "update longhaul.threads set job = $2, written_job = $2 where id = $1 and job is null and status is null",
    [thread, job],
  );
}

export async function saveSettings(lease: Lease, settings: string): Promise<void> {
  await lease.query("update longhaul.threads set settings = $3 where id = $1 and longhaul.fence($1, $2)", [settings]);
}

/** Replaces the settings without a fence. The caller must hold the lease, unless no one holds it. */
export async function replaceSettings(query: Query, thread: string, settings: string): Promise<void> {
  await query("update longhaul.threads set settings = $2 where id = $1", [thread, settings]);
}

/** The name of a pull request's follow-up. */
export const followUpName = (first: Pick<ThreadRow, "id" | "name">, number: number): string =>
  `${first.name ?? first.id}.f${number}`;

/** The threads with these names or ids, and the follow-ups of their pull requests, oldest first. */
export function listWithFollowUps(query: Query, members: string[]): Promise<ThreadRow[]> {
  const isOne = "id = any($1) or name = any($1) or substring(name from '^(.*)\\.f\\d+$') = any($1)";
  return select(query, `where ${isOne} order by created_at`, [members]);
}

/** The caller's transaction must hold the thread's lease. */
export async function saveAmendment(query: Query, thread: string, job: string, settings: string): Promise<void> {
  await query("update longhaul.threads set amended_job = $2, settings = $3 where id = $1", [thread, job, settings]);
}

/** The caller's transaction must hold the thread's lease. */
export async function saveWrittenJob(query: Query, thread: string, job: string): Promise<void> {
  await query("update longhaul.threads set written_job = $2 where id = $1", [thread, job]);
}

/** Creates a fork with its parent's settings and spend, unless it exists. Undefined if the name is taken. */
export async function forkThread(query: Query, parent: string, id: string, name: string | undefined) {
  await query(
    `insert into longhaul.threads (id, name, root, metadata, settings, written_job, waits, steps, tokens, cost, unpriced,
       time_ms, input_tokens, cached_tokens)
     select $1, $2, coalesce(root, id), metadata, settings, written_job, waits, steps, tokens, cost, unpriced,
       time_ms, input_tokens, cached_tokens
     from longhaul.threads where id = $3 and not removed for share on conflict do nothing`,
    [id, name && tidyName(name), parent],
  );
  return findById(query, id);
}

export const hasEnded = ({ status }: ThreadRow) => status === "complete" || status === "cancelled";
