import { storable } from "../base/text.js";
import { OPEN_CHILDREN } from "./children.js";
import type { Query } from "./database.js";
import { drawId } from "./ids.js";
import type { Lease } from "./lease.js";

/* The inbox lets people reach a thread that another process is driving. Anyone writes, and the lease holder reads. */

/** `undo` is a cancellation that also undoes the thread's reversible actions. */
export type Hold = "pause" | "cancel" | "undo";

export const isCancel = (hold: Hold | null): boolean => hold === "cancel" || hold === "undo";

/** A pause never overrides a cancellation. The hold reaches the thread's children too. */
export async function setHold(query: Query, thread: string, hold: Hold): Promise<void> {
  await query(`update longhaul.threads set hold = $2 where id = $1 and ${MAY_HOLD}`, [thread, hold]);
  // Children get a plain cancellation, because the parent undoes their actions.
  await holdChildren(query, thread, hold === "pause" ? hold : "cancel");
}

const MAY_HOLD = "($2 <> 'pause' or hold is null)";

/** @param only The children to hold, if not all. */
export async function holdChildren(query: Query, parent: string, hold: Hold, only?: string[]): Promise<void> {
  await query(
    `update longhaul.threads set hold = $2 where ${OPEN_CHILDREN} and ${MAY_HOLD} and coalesce(id = any($3), true)`,
    [parent, hold, only],
  );
}

export async function liftHolds(query: Query, thread: string, holds: Hold[]): Promise<void> {
  await query("update longhaul.threads set hold = null where id = $1 and hold = any($2)", [thread, holds]);
}

export async function postSteering(query: Query, thread: string, text: string): Promise<void> {
  await query(
    "insert into longhaul.steering (id, thread_id, body) overriding system value values ($1, $2, $3) on conflict do nothing",
    [await drawId(query, "steering"), thread, JSON.stringify(text)],
  );
  await query(
    `insert into longhaul.steering (thread_id, body) select id, $2 from longhaul.threads where ${OPEN_CHILDREN}`,
    [thread, JSON.stringify(text)],
  );
}

/** Adds these notes to an open child's inbox, except those that are already there. */
export async function steerChild(query: Query, parent: string, child: string, notes: string[]): Promise<void> {
  await query(
    `insert into longhaul.steering (thread_id, body)
     select t.id, note from longhaul.threads t, unnest($3::text[]) with ordinality as notes(note, place)
     where ${OPEN_CHILDREN} and t.id = $2
       and not exists (select from longhaul.steering where thread_id = t.id and body = note)
     order by place`,
    [parent, child, notes.map((note) => JSON.stringify(note))],
  );
}

export interface Inbox {
  hold: Hold | null;
  steering: { id: number; text: string }[];
}

export const EMPTY_INBOX: Inbox = { hold: null, steering: [] };

export async function readInbox(query: Query, thread: string): Promise<Inbox> {
  const rows = await query<{ hold: Hold | null; id: string | null; body: string }>(
    `select hold, s.id, s.body from longhaul.threads t left join longhaul.steering s on s.thread_id = t.id
     where t.id = $1 order by s.id`,
    [thread],
  );
  const steering = rows.flatMap(({ id, body }) => (id === null ? [] : { id: Number(id), text: JSON.parse(body) }));
  return { hold: rows[0]?.hold ?? null, steering };
}

/** Deletes notes that have been read. A rewind to before a note does not bring it back. */
export async function dropSteering(lease: Lease, ids: number[]): Promise<void> {
  await lease.query("delete from longhaul.steering where thread_id = $1 and id = any($3) and longhaul.fence($1, $2)", [
    ids,
  ]);
}

/**
 * Reserves `count` numbers for the ids of waiting requests, and returns the first. The counter is outside the
 * checkpoints, so no number is used twice. A child uses its parent's counter, as their ids appear in one list.
 */
export async function takeWaitNumbers(lease: Lease, count: number): Promise<number> {
  const [row] = await lease.query<{ waits: number }>(
    `update longhaul.threads set waits = waits + $3
     where id = (select coalesce(parent, id) from longhaul.threads where id = $1) and longhaul.fence($1, $2) returning waits`,
    [count],
  );
  return Number(row?.waits) - count + 1;
}

/**
 * Stores a decision unless the id already has one, and returns the one that counts. Both are JSON.
 * @param checkpoint The thread's head. A decision that was used at another checkpoint no longer counts.
 */
export async function fileDecision(query: Query, thread: string, checkpoint: string, id: string, body: string) {
  const [row] = await query<{ body: string }>(
    `insert into longhaul.decisions as d (thread_id, waiting_id, body) values ($1, $3, $4)
     on conflict (thread_id, waiting_id) do update
     set body = case when d.used_at <> $2 then $4 else d.body end,
         used_at = case when d.used_at <> $2 then null else d.used_at end
     returning body`,
    [thread, checkpoint, id, body],
  );
  return String(row?.body);
}

/** Finds the decision on this id, whether or not it has been used, in the thread or in one of its children. */
export async function findDecision(query: Query, thread: string, id: string): Promise<string | undefined> {
  const [row] = await query<{ body: string }>(
    `select body from longhaul.decisions
     where thread_id in (select id from longhaul.threads where id = $1 or parent = $1) and waiting_id = $2`,
    [thread, storable(id)],
  );
  return row?.body;
}

/** The decisions on these ids that are unused or were used at this checkpoint, oldest first. */
export async function readDecisions(
  query: Query,
  thread: string,
  ids: string[],
  checkpoint: string,
): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await query<{ body: string }>(
    `select body from longhaul.decisions where thread_id = $1 and waiting_id = any($2)
     and (used_at is null or used_at = $3) order by at`,
    [thread, ids.map(storable), checkpoint],
  );
  return rows.map(({ body }) => body);
}

export async function markDecisionsUsed(lease: Lease, ids: string[], checkpoint: string): Promise<void> {
  await lease.query(
    "update longhaul.decisions set used_at = $4 where thread_id = $1 and waiting_id = any($3) and longhaul.fence($1, $2)",
    [ids, checkpoint],
  );
}
