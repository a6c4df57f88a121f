import { randomUUID } from "node:crypto";
import { UsageError } from "../base/errors.js";
import { storable } from "../base/text.js";
import type { Query } from "./database.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";

export interface ThreadRow {
  id: string;
  name: string | null;
  /** JSON. Kept here as well as in state, so that a thread killed before its first checkpoint can still start. */
  job: string | null;
  /** JSON. */
  settings: string;
  createdAt: Date;
  live: boolean;
}

async function select(query: Query, clause: string, values: unknown[]): Promise<ThreadRow[]> {
  const rows = await query<Omit<ThreadRow, "live"> & Ownership>(
    `select id, name, job, settings, created_at as "createdAt", ${OWNERSHIP} from longhaul.threads ${clause}`,
    values,
  );
  return rows.map(({ owner, unexpired, ...row }) => ({ ...row, live: isLive({ owner, unexpired }) }));
}

/** Creates a thread, or returns the one that already has this name. */
export async function createThread(query: Query, name: string | undefined, job: string): Promise<ThreadRow> {
  const values = [randomUUID(), name && storable(name)];
  await query("insert into longhaul.threads (id, name, job) values ($1, $2, $3) on conflict do nothing", [
    ...values,
    job,
  ]);
  const [row] = await select(query, "where id = $1 or name = $2", values);
  return row as ThreadRow;
}

export async function findByName(query: Query, name: string): Promise<ThreadRow | undefined> {
  return (await select(query, "where name = $1", [storable(name)]))[0];
}

/** Finds a thread by its id, its name, or a unique prefix of its id. */
export async function findThread(query: Query, reference: string): Promise<ThreadRow> {
  const text = storable(reference);
  const [exact] = await select(query, "where id = $1 or name = $1 order by id = $1 desc", [text]);
  if (exact) return exact;
  const [only, other] = text ? await select(query, "where starts_with(id, lower($1)) limit 2", [text]) : [];
  if (!only) throw new UsageError(`There is no thread "${text}". See: longhaul ls`);
  if (other) throw new UsageError(`"${text}" starts more than one thread's id. Give more of it.`);
  return only;
}

export function listThreads(query: Query, limit: number): Promise<ThreadRow[]> {
  return select(query, "order by created_at desc limit $1", [limit]);
}

export async function saveSettings(lease: Lease, settings: string): Promise<void> {
  await lease.query("update longhaul.threads set settings = $3 where id = $1 and longhaul.fence($1, $2)", [settings]);
}

/** Numbers what waits for a person. The counter is outside the checkpoints, so no number ever comes back. */
export async function nextWaitNumber(lease: Lease): Promise<number> {
  const [row] = await lease.query<{ waits: number }>(
    "update longhaul.threads set waits = waits + 1 where id = $1 and longhaul.fence($1, $2) returning waits",
  );
  return Number(row?.waits);
}

/** Files a decision in the thread's inbox unless one is there, and returns the one that stands. Both are JSON. */
export async function fileDecision(query: Query, thread: string, id: string, body: string): Promise<string> {
  const [row] = await query<{ body: string }>(
    `insert into longhaul.decisions (thread_id, waiting_id, body) values ($1, $2, $3)
     on conflict (thread_id, waiting_id) do update set body = decisions.body returning body`,
    [thread, id, body],
  );
  return String(row?.body);
}

export async function readDecision(query: Query, thread: string, id: string): Promise<string | undefined> {
  const [row] = await query<{ body: string }>(
    "select body from longhaul.decisions where thread_id = $1 and waiting_id = $2",
    [thread, storable(id)],
  );
  return row?.body;
}
