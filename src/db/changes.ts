import { storable } from "../base/text.js";
import { type Branch, ROW_IN_STRETCH, STRETCHES } from "./branches.js";
import type { Query } from "./database.js";
import type { Reply } from "./entries.js";

/* Records of which files changed, when, and what changed them. They are transcript rows that the log omits. */

export type Changer =
  { by: "step"; step: number; call: string } | { by: OtherChanger /** For a merge: the child. */; thread?: string };
export type OtherChanger = keyof typeof CHANGERS;

export const CHANGERS = {
  person: "a person",
  process: "a background process",
  checks: "the checks",
  rollback: "a rollback",
  protection: "putting protected files back",
  merge: "merging an item's work",
};

export type ChangedFiles = Changer & { milestone?: string; paths: string[] };

/** One change to one file. */
export type FileChange = Changer & { milestone?: string; at: string };

/** Newest first. */
export async function changesTo(query: Query, branch: Branch, path: string, limit: number) {
  const rows = await query<{ at: Date; change: Changer; row: number; thread: string }>(
    `with found as materialized (
       select id, thread_id from longhaul.transcript where kind = 'changes' and body::jsonb->'paths' ? $2)
     select at, body::jsonb - 'paths' as change, id::float8 as row, thread_id as thread from longhaul.transcript
     where id in (select id from found join ${STRETCHES} on ${ROW_IN_STRETCH} order by id desc limit $3) order by id desc`,
    [JSON.stringify(branch), storable(path), limit],
  );
  return rows.map(({ at, change, ...loggedAt }) => ({
    change: { ...change, at: at.toISOString() } as FileChange,
    ...loggedAt,
  }));
}

/** What the executor said in the last reply before this row of a thread's transcript. */
export async function saidBefore(query: Query, thread: string, row: number): Promise<string> {
  const replies = await query<{ body: string }>(
    "select body from longhaul.transcript where thread_id = $1 and id < $2 and kind = 'reply' order by id desc limit 10",
    [thread, row],
  );
  return replies.map(({ body }): Reply => JSON.parse(body)).find(({ role }) => role === "executor")?.text ?? "";
}

/** The files that only a thread's checks have changed. */
export async function leftByChecks(query: Query, thread: string): Promise<string[]> {
  const rows = await query<{ path: string }>(
    `select path from longhaul.transcript, jsonb_array_elements_text(body::jsonb->'paths') as path
     where thread_id = $1 and kind = 'changes' group by path having bool_and(body::jsonb->>'by' = 'checks')`,
    [thread],
  );
  return rows.map(({ path }) => path);
}

/** What changed files on a branch after this row of the transcript, apart from steps. */
export async function otherChangers(query: Query, branch: Branch, after: number): Promise<OtherChanger[]> {
  const rows = await query<{ by: Changer["by"] }>(
    `select distinct body::jsonb->>'by' as by from ${STRETCHES} join longhaul.transcript on ${ROW_IN_STRETCH}
     where kind = 'changes' and id > $2 order by 1`,
    [JSON.stringify(branch), after],
  );
  return rows.flatMap(({ by }) => (by === "step" ? [] : by));
}
