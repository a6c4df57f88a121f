import { randomUUID } from "node:crypto";
import { UsageError } from "../base/errors.js";
import { storable } from "../base/text.js";
import type { Query } from "./database.js";
import type { Hold } from "./inbox.js";
import { isLive, type Lease, OWNERSHIP, type Ownership } from "./lease.js";

export interface ThreadRow {
  id: string;
  name: string | null;
  /** JSON. Kept here as well as in state, so that a thread killed before its first checkpoint can still start. */
  job: string | null;
  /** JSON. */
  settings: string;
  /** Shared by a thread and all its forks. */
  root: string;
  hold: Hold | null;
  live: boolean;
}

async function select(query: Query, clause: string, values: unknown[]): Promise<ThreadRow[]> {
  const rows = await query<Omit<ThreadRow, "live"> & Ownership>(
    `select id, name, job, settings, hold, coalesce(root, id) as root, ${OWNERSHIP} from longhaul.threads ${clause}`,
    values,
  );
  return rows.map(({ owner, unexpired, ...row }) => ({ ...row, live: isLive({ owner, unexpired }) }));
}

/** Creates a thread, or returns the one that already has this name. */
export async function createThread(
  query: Query,
  name: string | undefined,
  job: string,
  settings: string,
): Promise<ThreadRow> {
  const values = [randomUUID(), name && storable(name)];
  await query("insert into longhaul.threads (id, name, job, settings) values ($1, $2, $3, $4) on conflict do nothing", [
    ...values,
    job,
    settings,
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

/** Starts a thread with its parent's settings and spend. Undefined if the name is taken. */
export async function forkThread(query: Query, parent: string, name: string | undefined) {
  const id = randomUUID();
  await query(
    `insert into longhaul.threads (id, name, root, settings, waits, steps, tokens, cost, unpriced, time_ms)
     select $1, $2, coalesce(root, id), settings, waits, steps, tokens, cost, unpriced, time_ms
     from longhaul.threads where id = $3 on conflict do nothing`,
    [id, name && storable(name), parent],
  );
  return (await select(query, "where id = $1", [id]))[0];
}
