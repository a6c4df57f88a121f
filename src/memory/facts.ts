import { createHash } from "node:crypto";
import { DatabaseError, UsageError } from "../base/errors.js";
import { storable } from "../base/text.js";
import type { Query } from "../db/database.js";
import { anyWordOf, Store } from "../db/store.js";
import type { Job } from "../job/schema.js";
import type { Settings } from "../job/settings.js";

/* What the threads of a project remember. The facts are items of the LangGraph store, under ["memories", project]. */

const ROOT = "memories";

export interface Fact {
  id: string;
  fact: string;
  project: string;
  source: { thread: string; milestone: string; step: number };
  at: string;
}

/** A thread without a folder or a project of its own shares only with its forks. */
export const projectOf = (job: Job, settings: Settings, root: string): string =>
  job.project ?? settings.project ?? job.workspace.path ?? root;

/** A label may hold no period, and a path does. */
const short = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 12);
const namespaceOf = (project: string) => [ROOT, short(project)];

/** Keeping the same fact again only renews its source. */
export async function saveFact(query: Query, { fact, project, source }: Omit<Fact, "id" | "at">): Promise<void> {
  await new Store(query).put(namespaceOf(project), short(`${project}\n${fact}`), { fact, project, source });
}

/** Newest first. */
export async function listFacts(query: Query, project: string | undefined, limit: number): Promise<Fact[]> {
  const items = await new Store(query).search(project === undefined ? [ROOT] : namespaceOf(project), { limit });
  return items.map(({ key, value, updatedAt }) => ({ ...(value as Fact), id: key, at: updatedAt.toISOString() }));
}

export async function forgetFact(query: Query, id: string): Promise<void> {
  const sql = "delete from longhaul.store where namespace[1] = $1 and key = $2 returning 1";
  if ((await query(sql, [ROOT, storable(id.trim().toLowerCase())])).length === 0) {
    throw new UsageError(`There is no remembered fact "${id}". See: longhaul memories`);
  }
}

const FACTS = "from longhaul.store where namespace = $1 and value->>'fact' is not null";

/** Ranked by the fact alone, as the store's own search would match the project's path too. */
export async function factsByWords(query: Query, project: string, text: string, limit: number): Promise<string[]> {
  const rows = await query<{ fact: string }>(
    `select value->>'fact' as fact from (select *, to_tsvector('english', value->>'fact') as own, ${anyWordOf("$2")} as asked
       ${FACTS} and words @@ ${anyWordOf("$2")}) found
     where own @@ asked order by ts_rank(own, asked) desc, updated_at desc limit $3`,
    [namespaceOf(project), storable(text.slice(0, 2000)), limit],
  );
  return rows.map(({ fact }) => fact);
}

/** Those that this model has not embedded yet. */
export function unembedded(query: Query, project: string, model: string, limit: number) {
  const sql = `select key, value->>'fact' as fact ${FACTS} and embedded_by is distinct from $2 order by updated_at desc limit $3`;
  return query<{ key: string; fact: string }>(sql, [namespaceOf(project), storable(model), limit]);
}

export async function saveEmbedding(query: Query, project: string, key: string, model: string, vector: number[]) {
  const sql = "update longhaul.store set embedding = $3::float8[], embedded_by = $4 where namespace = $1 and key = $2";
  await query(sql, [namespaceOf(project), key, vector, storable(model)]);
}

export async function factsByMeaning(query: Query, project: string, model: string, vector: number[], limit: number) {
  const schema = await pgvectorSchema(query);
  const distance = schema
    ? `${schema}.cosine_distance(embedding::${schema}.vector, $3::float8[]::${schema}.vector)`
    : "(select -sum(a * b) / nullif(sqrt(sum(a * a)), 0) from unnest(embedding::float8[], $3::float8[]) as pair(a, b))";
  const rows = await query<{ fact: string }>(
    `select value->>'fact' as fact ${FACTS} and embedded_by = $2 and cardinality(embedding) = cardinality($3::float8[])
     order by ${distance} limit $4`,
    [namespaceOf(project), storable(model), vector, limit],
  );
  return rows.map(({ fact }) => fact);
}

/** Undefined on a server that lacks pgvector or does not let this role install it. The ranking is the same, but slower. */
async function pgvectorSchema(query: Query): Promise<string | undefined> {
  const find = async () =>
    (
      await query<{ name: string }>(
        "select extnamespace::regnamespace::text as name from pg_extension where extname = 'vector'",
      )
    )[0]?.name;
  const installed = await find();
  if (installed || (await query("select from pg_available_extensions where name = 'vector'")).length === 0)
    return installed;
  await query("create extension if not exists vector schema longhaul").catch((error) => {
    if (!(error instanceof DatabaseError)) throw error;
  });
  return find();
}
