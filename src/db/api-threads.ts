import { storable, storableJson } from "../base/text.js";
import type { Query } from "./database.js";
import { DEFAULT_ASSISTANT, GRAPH_ID, UNFINISHED } from "./runs.js";

/* Threads as the LangGraph API lists and labels them. */

export interface ThreadFilter {
  ids?: string[];
  /** The API's status. */
  status?: string;
  /** Longhaul's own status. */
  ownStatus?: unknown;
  metadata?: Record<string, unknown>;
}

export interface ThreadPage {
  sortBy: "thread_id" | "status" | "created_at" | "updated_at";
  order: "asc" | "desc";
  limit: number;
  offset: number;
}

interface Row {
  thread_id: string;
  created_at: Date;
  updated_at: Date;
  metadata: Record<string, unknown>;
  name: string | null;
  status: "busy" | "error" | "idle" | "interrupted";
}

/**
 * The API's status is derived at each reading, so that it is also right for a thread that the CLI drives or whose
 * process has died.
 */
const STATUS = `case
  when lease_expires_at > now() or exists (select from longhaul.runs r where thread_id = t.id and ${UNFINISHED}) then 'busy'
  when (select r.status = 'error' and r.updated_at >= t.updated_at from longhaul.runs r
        where thread_id = t.id order by seq desc limit 1) then 'error'
  when coalesce(t.status, 'complete') in ('complete', 'cancelled') then 'idle'
  else 'interrupted' end`;

function matching({ ids, status, ownStatus, metadata = {} }: ThreadFilter): { sql: string; values: unknown[] } {
  const { graph_id = GRAPH_ID, assistant_id, name, ...labels } = metadata;
  const tests: [string, unknown][] = [
    ["t.id = any($?)", ids?.length ? ids.map(storable) : undefined],
    [`${STATUS} = $?`, status],
    ["t.status = $?", ownStatus],
    [`$? = '${GRAPH_ID}'`, graph_id],
    [`coalesce(metadata->>'assistant_id', '${DEFAULT_ASSISTANT}') = $?`, assistant_id],
    ["coalesce(metadata->>'name', name) = $?", name],
    ["metadata @> $?", Object.keys(labels).length > 0 ? storableJson(labels) : undefined],
  ];
  // A child thread is listed only when it is asked for by id.
  const listed = ids?.length ? "not removed" : "not removed and parent is null";
  const used = tests.filter(([, value]) => value !== undefined);
  return {
    sql: `from longhaul.threads t where ${listed} ${used.map(([test], index) => `and ${test.replace("?", String(index + 1))}`).join(" ")}`,
    values: used.map(([, value]) => (typeof value === "string" ? storable(value) : value)),
  };
}

export function searchThreads(query: Query, filter: ThreadFilter, page?: ThreadPage): Promise<Row[]> {
  const { sql, values } = matching(filter);
  const tail = page ? `order by ${page.sortBy} ${page.order} limit ${page.limit} offset ${page.offset}` : "";
  return query<Row>(
    `select id as thread_id, created_at, updated_at, metadata, name, ${STATUS} as status ${sql} ${tail}`,
    values,
  );
}

export async function countThreads(query: Query, filter: ThreadFilter): Promise<number> {
  const { sql, values } = matching(filter);
  return Number((await query(`select count(*) ${sql}`, values))[0]?.count);
}

/** False if the thread exists already. */
export async function insertThread(query: Query, id: string, metadata: object = {}): Promise<boolean> {
  const sql = "insert into longhaul.threads (id, metadata) values ($1, $2) on conflict do nothing returning 1";
  return (await query(sql, [storable(id), storableJson(metadata)])).length > 0;
}

export async function labelThread(query: Query, id: string, metadata: object): Promise<void> {
  await query("update longhaul.threads set metadata = metadata || $2, updated_at = now() where id = $1", [
    id,
    storableJson(metadata),
  ]);
}
