import { randomUUID } from "node:crypto";
import type { StateSnapshot } from "@langchain/langgraph";
import type { Thread, ThreadsRepo } from "@langchain/langgraph-api/storage";
import { storable, storableJson } from "../../base/text.js";
import type { Query } from "../../db/database.js";
import { DEFAULT_ASSISTANT, UNFINISHED } from "../../db/runs.js";
import { type Backend, refuse } from "../backend.js";
import { GRAPH_ID } from "../upstream/modules.js";
import { threadState } from "./state.js";

/** Derived at each reading, so that it is as true for a thread that the CLI drives, or whose owner has died. */
const STATUS = `case
  when lease_expires_at > now() or exists (select from longhaul.runs r where thread_id = t.id and ${UNFINISHED}) then 'busy'
  when (select r.status = 'error' and r.updated_at >= t.updated_at from longhaul.runs r
        where thread_id = t.id order by seq desc limit 1) then 'error'
  when coalesce(t.status, 'complete') in ('complete', 'cancelled') then 'idle'
  else 'interrupted' end`;

/** Clients look threads up by these two, which a thread from the CLI has never been given. */
const IMPLIED = { graph_id: GRAPH_ID, assistant_id: DEFAULT_ASSISTANT };

type Filter = Parameters<ThreadsRepo["count"]>[0] & { ids?: string[] };

function matching({ ids, status, metadata = {}, values = {} }: Filter): { sql: string; values: unknown[] } {
  const { status: own, ...otherValues } = values;
  if (Object.keys(otherValues).length > 0) refuse(400, "Of a thread's values, only `status` can be searched.");
  const { graph_id = GRAPH_ID, assistant_id, name, ...labels } = metadata;
  const tests: [string, unknown][] = [
    ["t.id = any($?)", ids?.length ? ids.map(storable) : undefined],
    [`${STATUS} = $?`, status],
    ["t.status = $?", own],
    [`$? = '${GRAPH_ID}'`, graph_id],
    [`coalesce(metadata->>'assistant_id', '${DEFAULT_ASSISTANT}') = $?`, assistant_id],
    ["coalesce(metadata->>'name', name) = $?", name],
    ["metadata @> $?", Object.keys(labels).length > 0 ? storableJson(labels) : undefined],
  ];
  const used = tests.filter(([, value]) => value !== undefined);
  return {
    sql: `from longhaul.threads t where not removed ${used.map(([test], index) => `and ${test.replace("?", String(index + 1))}`).join(" ")}`,
    values: used.map(([, value]) => (typeof value === "string" ? storable(value) : value)),
  };
}

async function select(query: Query, filter: Filter, tail = ""): Promise<Thread[]> {
  const { sql, values } = matching(filter);
  const rows = await query<Thread & { name: string | null }>(
    `select id as thread_id, created_at, updated_at, metadata, name, ${STATUS} as status ${sql} ${tail}`,
    values,
  );
  return rows.map(({ name, ...row }) => ({
    ...row,
    config: {},
    metadata: { ...IMPLIED, ...(name && { name }), ...row.metadata },
  }));
}

/** Without its values. */
export const existingThread = async (query: Query, id: string): Promise<Thread> =>
  (await select(query, { ids: [id] }))[0] ?? refuse(404, `There is no thread ${id}.`);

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

const interruptsOf = ({ tasks }: StateSnapshot) =>
  Object.fromEntries(tasks.flatMap(({ id, interrupts }) => (interrupts.length > 0 ? [[id, interrupts]] : [])));

export function threads(backend: Backend): ThreadsRepo {
  const { db, graph, longhaul } = backend;
  const head = (thread_id: string) => graph.getState({ configurable: { thread_id } });
  const withValues = async (thread: Thread): Promise<Thread> => {
    const snapshot = await head(thread.thread_id);
    return { ...thread, values: snapshot.values, interrupts: interruptsOf(snapshot) };
  };
  const get = async (id: string) => withValues(await existingThread(db.query, id));

  return {
    get,
    state: threadState(backend, (id) => existingThread(db.query, id)),

    async *search({ limit, offset, sort_by = "created_at", sort_order = "desc", select: fields, ...filter }) {
      const found = await select(db.query, filter, `order by ${sort_by} ${sort_order} limit ${limit} offset ${offset}`);
      const wanted = !fields || fields.includes("values") || fields.includes("interrupts");
      for (const thread of found) yield { thread: wanted ? await withValues(thread) : thread, total: found.length };
    },

    async count(filter) {
      const { sql, values } = matching(filter);
      return Number((await db.query(`select count(*) ${sql}`, values))[0]?.count);
    },

    async put(id, { metadata, if_exists }) {
      if (!(await insertThread(db.query, id, metadata)) && if_exists === "raise")
        refuse(409, "That thread exists already.");
      return get(id);
    },

    async patch(id, { metadata = {} }) {
      await labelThread(db.query, id, metadata);
      return get(id);
    },

    async delete(id) {
      await existingThread(db.query, id);
      await longhaul.remove(id);
      return [id];
    },

    /** A fork at the head. */
    async copy(id) {
      const { metadata } = await existingThread(db.query, id);
      const { config, values } = await head(id);
      if (values.job) return get((await longhaul.fork(id, config.configurable?.checkpoint_id)).thread);
      const copy = randomUUID();
      await insertThread(db.query, copy, metadata);
      return get(copy);
    },

    /** Status is derived. */
    async setStatus() {},
  };
}
