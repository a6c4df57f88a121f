import type { Assistant, AssistantsRepo } from "@langchain/langgraph-api/storage";
import { storable, storableJson } from "../../base/text.js";
import type { Query } from "../../db/database.js";
import { DEFAULT_ASSISTANT } from "../../db/runs.js";
import { type Backend, readAs, refuse } from "../backend.js";
import { contextSchema } from "../schemas.js";
import { GRAPH_ID } from "../upstream/modules.js";

const COLUMNS = `assistant_id, '${GRAPH_ID}' as graph_id, name, description, config, context, metadata, version,
  created_at, updated_at`;
const MATCHING = `from longhaul.assistants where latest and ($1::text is null or $1 = '${GRAPH_ID}')
  and strpos(lower(name), lower($2)) > 0 and metadata @> $3`;

type Filter = Parameters<AssistantsRepo["count"]>[0];
const filterValues = ({ graph_id, name = "", metadata = {} }: Filter) => [
  graph_id && storable(graph_id),
  storable(name),
  storableJson(metadata),
];

type Version = Pick<Assistant, "config" | "context"> &
  Partial<Pick<Assistant, "name" | "description" | "metadata" | "graph_id">>;

async function addVersion(query: Query, id: string, version: Version, first: boolean) {
  const { graph_id = GRAPH_ID, name = "Untitled", description, config, context, metadata = {} } = version;
  if (graph_id !== GRAPH_ID) refuse(404, `There is no graph "${graph_id}". This server has "${GRAPH_ID}".`);
  const [added] = await query<Assistant>(
    `insert into longhaul.assistants (assistant_id, version, latest, name, description, config, context, metadata, created_at)
     select $1, case when $7 then 1 else max(version) + 1 end, true, $2, $3, $4, $5, $6, coalesce(min(created_at), now())
     from longhaul.assistants where assistant_id = $1 on conflict do nothing returning ${COLUMNS}`,
    [
      ...[storable(id), storable(name), description && storable(description)],
      ...[config, readAs(contextSchema, context ?? {}), metadata].map(storableJson),
      first,
    ],
  );
  return added;
}

/** There is one graph, so an assistant is a named `context`: a model, a budget, and whether to ask about plans. */
export function assistants({ db }: Backend): AssistantsRepo {
  const get = async (id: string) => {
    const sql = `select ${COLUMNS} from longhaul.assistants where assistant_id = $1 and latest`;
    return (await db.query<Assistant>(sql, [storable(id)]))[0] ?? refuse(404, `There is no assistant "${id}".`);
  };
  return {
    get,

    async *search(options) {
      const { limit, offset, sort_by = "created_at", sort_order = "desc" } = options;
      const found = await db.query<Assistant>(
        `select ${COLUMNS} ${MATCHING} order by ${sort_by} ${sort_order} limit $4 offset $5`,
        [...filterValues(options), limit, offset],
      );
      for (const assistant of found) yield { assistant, total: found.length };
    },

    count: async (filter) => Number((await db.query(`select count(*) ${MATCHING}`, filterValues(filter)))[0]?.count),

    async put(id, options) {
      const added = await addVersion(db.query, id, options, true);
      return added ?? (options.if_exists === "raise" ? refuse(409, "That assistant exists already.") : get(id));
    },

    async patch(id, { metadata, ...change }) {
      const old = await get(id);
      const given = Object.fromEntries(Object.entries(change).filter(([, value]) => value != null));
      return db.transaction(async (query) => {
        await query("update longhaul.assistants set latest = false where assistant_id = $1", [id]);
        const added = await addVersion(
          query,
          id,
          { ...old, ...given, metadata: { ...old.metadata, ...metadata } },
          false,
        );
        return added ?? refuse(409, "The assistant was changed at the same moment. Try again.");
      });
    },

    async delete(id, withThreads) {
      if (id === DEFAULT_ASSISTANT) refuse(400, "The default assistant cannot be deleted.");
      if (withThreads) refuse(400, "delete_threads is not supported. Delete each thread by itself.");
      await get(id);
      for (const table of ["crons", "assistants"])
        await db.query(`delete from longhaul.${table} where assistant_id = $1`, [id]);
      return [id];
    },

    async setLatest(id, version) {
      const changed = await db.query(
        `update longhaul.assistants set latest = version = $2::float8 where assistant_id = $1
           and exists (select from longhaul.assistants where assistant_id = $1 and version = $2::float8) returning 1`,
        [storable(id), version],
      );
      return changed.length > 0 ? get(id) : refuse(404, `The assistant has no version ${version}.`);
    },

    getVersions: (id, { limit, offset, metadata = {} }) =>
      db.query<Assistant>(
        `select ${COLUMNS} from longhaul.assistants where assistant_id = $1 and metadata @> $2
         order by version desc limit $3 offset $4`,
        [storable(id), storableJson(metadata), limit, offset],
      ),
  };
}
