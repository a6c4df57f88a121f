import type { Assistant } from "@langchain/langgraph-api/storage";
import { storable, storableJson } from "../base/text.js";
import type { Query } from "./database.js";
import { GRAPH_ID } from "./runs.js";

/* The LangGraph API's assistants. Each change is a new version, and one version of each is the latest. */

export interface AssistantFilter {
  graph_id?: string;
  name?: string;
  metadata?: object;
}

export type NewVersion = Pick<Assistant, "config" | "context"> &
  Partial<Pick<Assistant, "name" | "description" | "metadata">>;

const COLUMNS = `assistant_id, '${GRAPH_ID}' as graph_id, name, description, config, context, metadata, version,
  created_at, updated_at`;
const MATCHING = `from longhaul.assistants where latest and ($1::text is null or $1 = '${GRAPH_ID}')
  and strpos(lower(name), lower($2)) > 0 and metadata @> $3`;

const filterValues = ({ graph_id, name = "", metadata = {} }: AssistantFilter) => [
  graph_id && storable(graph_id),
  storable(name),
  storableJson(metadata),
];

export async function findAssistant(query: Query, id: string): Promise<Assistant | undefined> {
  const sql = `select ${COLUMNS} from longhaul.assistants where assistant_id = $1 and latest`;
  return (await query<Assistant>(sql, [storable(id)]))[0];
}

export function searchAssistants(
  query: Query,
  filter: AssistantFilter,
  page: { sortBy: keyof Assistant; order: "asc" | "desc"; limit: number; offset: number },
): Promise<Assistant[]> {
  return query(`select ${COLUMNS} ${MATCHING} order by ${page.sortBy} ${page.order} limit $4 offset $5`, [
    ...filterValues(filter),
    page.limit,
    page.offset,
  ]);
}

export async function countAssistants(query: Query, filter: AssistantFilter): Promise<number> {
  return Number((await query(`select count(*) ${MATCHING}`, filterValues(filter)))[0]?.count);
}

/** Returns undefined if the version exists already. Any version but the first must be added in a transaction. */
export async function addAssistantVersion(query: Query, id: string, version: NewVersion, first: boolean) {
  const { name = "Untitled", description, config, context, metadata = {} } = version;
  if (!first) await query("update longhaul.assistants set latest = false where assistant_id = $1", [id]);
  const [added] = await query<Assistant>(
    `insert into longhaul.assistants (assistant_id, version, latest, name, description, config, context, metadata, created_at)
     select $1, case when $7 then 1 else max(version) + 1 end, true, $2, $3, $4, $5, $6, coalesce(min(created_at), now())
     from longhaul.assistants where assistant_id = $1 on conflict do nothing returning ${COLUMNS}`,
    [
      ...[storable(id), storable(name), description && storable(description)],
      ...[config, context, metadata].map(storableJson),
      first,
    ],
  );
  return added;
}

/** False if there is no such version. */
export async function setLatestVersion(query: Query, id: string, version: number): Promise<boolean> {
  const changed = await query(
    `update longhaul.assistants set latest = version = $2::float8 where assistant_id = $1
       and exists (select from longhaul.assistants where assistant_id = $1 and version = $2::float8) returning 1`,
    [storable(id), version],
  );
  return changed.length > 0;
}

/** Newest first. */
export function listVersions(query: Query, id: string, metadata: object, limit: number, offset: number) {
  return query<Assistant>(
    `select ${COLUMNS} from longhaul.assistants where assistant_id = $1 and metadata @> $2
     order by version desc limit $3 offset $4`,
    [storable(id), storableJson(metadata), limit, offset],
  );
}

/** Deletes an assistant and its crons. */
export async function deleteAssistant(query: Query, id: string): Promise<void> {
  for (const table of ["crons", "assistants"])
    await query(`delete from longhaul.${table} where assistant_id = $1`, [id]);
}
