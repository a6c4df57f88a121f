import { DatabaseError } from "../base/errors.js";
import { storable } from "../base/text.js";
import type { Query } from "./database.js";
import { anyWordOf } from "./store.js";

/* Remembered facts are items of the LangGraph store. These are the queries that the store's own search lacks. */

/** False if there is no such fact. */
export async function deleteFact(query: Query, root: string, key: string): Promise<boolean> {
  const sql = "delete from longhaul.store where namespace[1] = $1 and key = $2 returning 1";
  return (await query(sql, [root, storable(key)])).length > 0;
}

const FACTS = "from longhaul.store where namespace = $1 and value->>'fact' is not null";

/** Ranks by the fact's text alone, as the store's own search would match the project's path too. */
export async function factsByWords(query: Query, namespace: string[], text: string, limit: number): Promise<string[]> {
  const rows = await query<{ fact: string }>(
    `select value->>'fact' as fact from (select *, to_tsvector('english', value->>'fact') as own, ${anyWordOf("$2")} as asked
       ${FACTS} and words @@ ${anyWordOf("$2")}) found
     where own @@ asked order by ts_rank(own, asked) desc, updated_at desc limit $3`,
    [namespace, storable(text.slice(0, 2000)), limit],
  );
  return rows.map(({ fact }) => fact);
}

/** The facts that this model has not embedded yet. */
export function unembedded(query: Query, namespace: string[], model: string, limit: number) {
  const sql = `select key, value->>'fact' as fact ${FACTS} and embedded_by is distinct from $2 order by updated_at desc limit $3`;
  return query<{ key: string; fact: string }>(sql, [namespace, storable(model), limit]);
}

export async function saveEmbedding(query: Query, namespace: string[], key: string, model: string, vector: number[]) {
  const sql = "update longhaul.store set embedding = $3::float8[], embedded_by = $4 where namespace = $1 and key = $2";
  await query(sql, [namespace, key, vector, storable(model)]);
}

export async function factsByMeaning(
  query: Query,
  namespace: string[],
  model: string,
  vector: number[],
  limit: number,
) {
  const schema = await pgvectorSchema(query);
  const distance = schema
    ? `${schema}.cosine_distance(embedding::${schema}.vector, $3::float8[]::${schema}.vector)`
    : "(select -sum(a * b) / nullif(sqrt(sum(a * a)), 0) from unnest(embedding::float8[], $3::float8[]) as pair(a, b))";
  const rows = await query<{ fact: string }>(
    `select value->>'fact' as fact ${FACTS} and embedded_by = $2 and cardinality(embedding) = cardinality($3::float8[])
     order by ${distance} limit $4`,
    [namespace, storable(model), vector, limit],
  );
  return rows.map(({ fact }) => fact);
}

/**
 * Returns the schema that holds pgvector, or undefined if the server lacks it or this role may not install it. Plain
 * SQL then gives the same ranking, more slowly.
 */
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
