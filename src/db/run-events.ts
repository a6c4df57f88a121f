import type { Query } from "./database.js";
import { IdSupply } from "./ids.js";
import type { Lease } from "./lease.js";

/* What runs have streamed, kept for a while so that a client can rejoin from any server. */

export const KEPT = { events: 10_000, bytes: 16_000_000, hours: 24 };
/** The log is cut back to its bounds each time that this share of its events or bytes has been written. */
const TRIM_SHARE = 0.05;
const PAGE = 200;

/** Writes a run's events in order. Those that come while a write is under way go together in the next. */
export class EventLog {
  #waiting: string[] = [];
  #writing: Promise<void> = Promise.resolve();
  #written = 0;
  readonly #ids: IdSupply;

  constructor(
    private readonly lease: Lease,
    private readonly run: string,
  ) {
    this.#ids = new IdSupply(lease.db.query, "run_events");
  }

  push(body: string): void {
    if (this.#waiting.push(body) > 1) return;
    this.#writing = this.#writing.then(() => this.#write(this.#waiting.splice(0)));
    // A failure is for `flush` to report.
    this.#writing.catch(() => {});
  }

  flush(): Promise<void> {
    return this.#writing;
  }

  async #write(bodies: string[]): Promise<void> {
    await this.lease.query(
      `insert into longhaul.run_events (thread_id, run_id, id, body) overriding system value
       select $1, $3, * from unnest($4::bigint[], $5::text[]) where (select longhaul.fence($1, $2)) on conflict do nothing`,
      [this.run, await this.#ids.take(bodies.length), bodies],
    );
    const bytes = bodies.reduce((sum, body) => sum + body.length, 0);
    this.#written += Math.max(bodies.length / KEPT.events, bytes / KEPT.bytes);
    if (this.#written >= TRIM_SHARE) await this.trim();
  }

  async trim(): Promise<void> {
    this.#written = 0;
    await this.lease.db.query(
      `delete from longhaul.run_events where thread_id = $1 and id <= (
         select max(id) from (
           select id, count(*) over newer as events, sum(octet_length(body)) over newer as bytes
           from longhaul.run_events where thread_id = $1 window newer as (order by id desc)) as log
         where events > $2 or bytes > $3)`,
      [this.lease.thread, KEPT.events, KEPT.bytes],
    );
  }
}

/** The next page of a thread's events, or of one of its runs'. */
export function readStream(query: Query, thread: string, run: string | undefined, after: number) {
  return query<{ id: string; body: string }>(
    `select id, body from longhaul.run_events where thread_id = $1 and id > $3 and ($2::text is null or run_id = $2)
     order by id limit ${PAGE}`,
    [thread, run, after],
  );
}

export async function endOfStream(query: Query, thread: string): Promise<number> {
  const sql = "select coalesce(max(id), 0)::float8 as id from longhaul.run_events where thread_id = $1";
  return Number((await query(sql, [thread]))[0]?.id);
}

export async function expireEvents(query: Query): Promise<void> {
  await query("delete from longhaul.run_events where at < now() - make_interval(hours => $1)", [KEPT.hours]);
}
