import type { Query } from "./database.js";

/*
 * A statement may be sent twice after a lost connection. A row whose id was allocated beforehand is stored only once,
 * because the second insert conflicts with the first.
 */

type Table = "transcript" | "outputs" | "steering" | "run_events";

const AT_ONCE = 100;

/** In rising order. */
async function drawIds(query: Query, table: Table, count: number): Promise<string[]> {
  const sql = `select nextval('longhaul.${table}_id_seq') as id from generate_series(1, $1::int) order by id`;
  return (await query<{ id: string }>(sql, [count])).map(({ id }) => id);
}

export const drawId = async (query: Query, table: Table) => (await drawIds(query, table, 1))[0] as string;

/** Supplies ids to a writer of many rows, and allocates them a hundred at a time. */
export class IdSupply {
  readonly #ids: string[] = [];

  constructor(
    private readonly query: Query,
    private readonly table: Table,
  ) {}

  async take(count: number): Promise<string[]> {
    while (this.#ids.length < count) this.#ids.push(...(await drawIds(this.query, this.table, AT_ONCE)));
    return this.#ids.splice(0, count);
  }
}
