import {
  BaseStore,
  type Item,
  type ListNamespacesOperation,
  type Operation,
  type OperationResults,
  type PutOperation,
  type SearchItem,
  type SearchOperation,
} from "@langchain/langgraph-checkpoint";
import { UsageError } from "../base/errors.js";
import { storable, storableJson } from "../base/text.js";
import type { Query } from "./database.js";

const ITEM = `namespace, key, value, created_at as "createdAt", updated_at as "updatedAt"`;
/** Postgres cannot index a longer key, or the words of a much larger value. */
const LIMITS = { keyBytes: 1000, valueBytes: 500_000 };
const COMPARISONS: Record<string, string> = { $eq: "=", $ne: "<>", $gt: ">", $gte: ">=", $lt: "<", $lte: "<=" };

/** A text search that matches any of the words in a parameter. A rank then puts the rows with more of them first. */
export const anyWordOf = (parameter: string): string =>
  `replace(plainto_tsquery('english', ${parameter})::text, ' & ', ' | ')::tsquery`;

/** LangGraph's store on Longhaul's database. The stock Postgres store opens a pool of its own, and cannot use ours. */
export class Store extends BaseStore {
  constructor(private readonly query: Query) {
    super();
  }

  async batch<Op extends Operation[]>(operations: Op): Promise<OperationResults<Op>> {
    const results: unknown[] = [];
    for (const operation of operations) results.push(await this.#run(operation));
    return results as OperationResults<Op>;
  }

  async #run(operation: Operation): Promise<unknown> {
    if ("namespacePrefix" in operation) return this.#search(operation);
    if ("value" in operation) return this.#put(operation);
    if (!("key" in operation)) return this.#namespaces(operation);
    const sql = `select ${ITEM} from longhaul.store where namespace = $1 and key = $2`;
    return (await this.query<Item>(sql, [operation.namespace.map(storable), storable(operation.key)]))[0] ?? null;
  }

  async #put({ namespace, key, value }: PutOperation): Promise<void> {
    const itemKey = [namespace.map(storable), storable(key)];
    if (value === null)
      return void (await this.query("delete from longhaul.store where namespace = $1 and key = $2", itemKey));
    const json = storableJson(value);
    if (Buffer.byteLength(itemKey.join()) > LIMITS.keyBytes || Buffer.byteLength(json) > LIMITS.valueBytes) {
      throw new UsageError("An item's namespace and key may have 1,000 bytes together, and its value 500 KB.");
    }
    await this.query(
      `insert into longhaul.store (namespace, key, value) values ($1, $2, $3)
       on conflict (namespace, key) do update set value = $3, updated_at = now(), embedded_by = null`,
      [...itemKey, json],
    );
  }

  #search({ namespacePrefix, filter = {}, limit = 10, offset = 0, query }: SearchOperation): Promise<SearchItem[]> {
    const values: unknown[] = [namespacePrefix.map(storable), limit, offset];
    const bind = (value: unknown) => `$${values.push(value)}`;
    const tests = Object.entries(filter).flatMap(([field, wanted]) => {
      const isTest = Object.keys(Object(wanted))[0]?.startsWith("$");
      return Object.entries(isTest ? wanted : { $eq: wanted }).map(([operator, operand]) => {
        if (!Object.hasOwn(COMPARISONS, operator)) throw new UsageError(`The store has no filter ${operator}.`);
        const found = `coalesce(value->${bind(storable(field))}::text, 'null')`;
        return `and ${found} ${COMPARISONS[operator]} ${bind(storableJson(operand))}::jsonb`;
      });
    });
    const words = query ? anyWordOf(bind(storable(query))) : undefined;
    return this.query<SearchItem>(
      `select ${ITEM}${words ? `, ts_rank(words, ${words}) as score` : ""} from longhaul.store
       where namespace >= $1 and namespace[:cardinality($1::text[])] = $1 ${tests.join(" ")}
       ${words ? `and words @@ ${words} order by score desc,` : "order by"} updated_at desc limit $2 offset $3`,
      values,
    );
  }

  async #namespaces({ matchConditions = [], maxDepth, limit, offset }: ListNamespacesOperation): Promise<string[][]> {
    const values: unknown[] = [maxDepth, limit, offset];
    const tests = matchConditions.flatMap(({ matchType, path }) =>
      path.map((label, index) => {
        const at = matchType === "prefix" ? index + 1 : `cardinality(namespace) - ${path.length - 1 - index}`;
        return `and namespace[${at}] ${label === "*" ? "is not null" : `= $${values.push(storable(label))}`}`;
      }),
    );
    const rows = await this.query<{ path: string[] }>(
      `select distinct namespace[:coalesce($1::int, cardinality(namespace))] as path from longhaul.store
       where true ${tests.join(" ")} order by path limit $2 offset $3`,
      values,
    );
    return rows.map(({ path }) => path);
  }
}
