import { randomUUID } from "node:crypto";
import type { StateSnapshot } from "@langchain/langgraph";
import type { Thread, ThreadsRepo } from "@langchain/langgraph-api/storage";
import {
  countThreads,
  insertThread,
  labelThread,
  searchThreads,
  type ThreadFilter,
  type ThreadPage,
} from "../../db/api-threads.js";
import type { Query } from "../../db/database.js";
import { DEFAULT_ASSISTANT, GRAPH_ID } from "../../db/runs.js";
import { type Backend, refuse } from "../backend.js";
import { threadState } from "./state.js";

/** Default values for the two labels by which clients look threads up. A thread from the CLI has neither label. */
const IMPLIED = { graph_id: GRAPH_ID, assistant_id: DEFAULT_ASSISTANT };

type Filter = Parameters<ThreadsRepo["count"]>[0] & { ids?: string[] };

function filterOf({ values = {}, ...filter }: Filter): ThreadFilter {
  const { status: ownStatus, ...otherValues } = values;
  if (Object.keys(otherValues).length > 0) refuse(400, "Of a thread's values, only `status` can be searched.");
  return { ...filter, ownStatus };
}

async function select(query: Query, filter: Filter, page?: ThreadPage): Promise<Thread[]> {
  return (await searchThreads(query, filterOf(filter), page)).map(({ name, ...row }) => ({
    ...row,
    config: {},
    metadata: { ...IMPLIED, ...(name && { name }), ...row.metadata },
  }));
}

/** A thread without its values. A missing one is a 404. */
export const existingThread = async (query: Query, id: string): Promise<Thread> =>
  (await select(query, { ids: [id] }))[0] ?? refuse(404, `There is no thread ${id}.`);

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
      const found = await select(db.query, filter, { sortBy: sort_by, order: sort_order, limit, offset });
      const wanted = !fields || fields.includes("values") || fields.includes("interrupts");
      for (const thread of found) yield { thread: wanted ? await withValues(thread) : thread, total: found.length };
    },

    count: async (filter) => countThreads(db.query, filterOf(filter)),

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

    /** Does nothing, because the status is derived at each reading. */
    async setStatus() {},
  };
}
