import type { AssistantsRepo } from "@langchain/langgraph-api/storage";
import {
  addAssistantVersion,
  countAssistants,
  deleteAssistant,
  findAssistant,
  listVersions,
  type NewVersion,
  searchAssistants,
  setLatestVersion,
} from "../../db/assistants.js";
import { DEFAULT_ASSISTANT, GRAPH_ID } from "../../db/runs.js";
import { type Backend, readAs, refuse } from "../backend.js";
import { contextSchema } from "../schemas.js";

function checked({ graph_id = GRAPH_ID, ...version }: NewVersion & { graph_id?: string }): NewVersion {
  if (graph_id !== GRAPH_ID) refuse(404, `There is no graph "${graph_id}". This server has "${GRAPH_ID}".`);
  return { ...version, context: readAs(contextSchema, version.context ?? {}) };
}

/** There is one graph, so an assistant is a named `context`: a model, a budget, and whether to ask about plans. */
export function assistants({ db }: Backend): AssistantsRepo {
  const get = async (id: string) =>
    (await findAssistant(db.query, id)) ?? refuse(404, `There is no assistant "${id}".`);
  return {
    get,

    async *search({ limit, offset, sort_by: sortBy = "created_at", sort_order: order = "desc", ...filter }) {
      const found = await searchAssistants(db.query, filter, { sortBy, order, limit, offset });
      for (const assistant of found) yield { assistant, total: found.length };
    },

    count: (filter) => countAssistants(db.query, filter),

    async put(id, options) {
      const added = await addAssistantVersion(db.query, id, checked(options), true);
      return added ?? (options.if_exists === "raise" ? refuse(409, "That assistant exists already.") : get(id));
    },

    async patch(id, { metadata, ...change }) {
      const old = await get(id);
      const given = Object.fromEntries(Object.entries(change).filter(([, value]) => value != null));
      const version = checked({ ...old, ...given, metadata: { ...old.metadata, ...metadata } });
      return db.transaction(async (query) => {
        const added = await addAssistantVersion(query, id, version, false);
        return added ?? refuse(409, "The assistant was changed at the same moment. Try again.");
      });
    },

    async delete(id, withThreads) {
      if (id === DEFAULT_ASSISTANT) refuse(400, "The default assistant cannot be deleted.");
      if (withThreads) refuse(400, "delete_threads is not supported. Delete each thread by itself.");
      await get(id);
      await deleteAssistant(db.query, id);
      return [id];
    },

    setLatest: async (id, version) =>
      (await setLatestVersion(db.query, id, version))
        ? get(id)
        : refuse(404, `The assistant has no version ${version}.`),

    getVersions: (id, { limit, offset, metadata = {} }) => listVersions(db.query, id, metadata, limit, offset),
  };
}
