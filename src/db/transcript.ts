import type { Query } from "./database.js";
import type { Entry, Event, Logged } from "./entries.js";
import type { Lease } from "./lease.js";
import { ATTEMPTS, MILESTONE_OF } from "./schema/5-page.js";

/** The last `length` entries of the chain that ends at `head`. */
export interface Span {
  head: number | null;
  length: number;
}

interface Row {
  id: string;
  at: Date;
  body: string;
}

const logged = <Body extends Entry | Event>(row: Row): Logged<Body> => ({
  ...JSON.parse(row.body),
  id: Number(row.id),
  at: row.at.toISOString(),
});

/**
 * An append-only tree of entries. State points at one of them, so an entry written by a superstep that never
 * committed is simply not on the path, and branches share their past.
 */
export class Transcript {
  /** The span last read or written, which saves reading the window again at every step. */
  #cached: Logged<Entry>[] = [];
  #appended: number | undefined;
  #ids: string[] = [];
  readonly #unsaved: unknown[][] = [];

  constructor(
    private readonly lease: Lease,
    private readonly onWrite: (line: Logged) => void,
  ) {}

  async append(parent: number | null, entry: Entry): Promise<number> {
    const saved = await this.#insert(parent, entry, parent !== this.#appended);
    this.#appended = saved.id;
    this.#cached = this.#cached.at(-1)?.id === parent ? [...this.#cached, saved] : [saved];
    return saved.id;
  }

  async record(event: Event): Promise<void> {
    await this.#insert(null, event);
    await this.flush();
  }

  /** The values for `save_entries`. Entries wait here for the next checkpoint, as they count only once it is saved. */
  takeUnsaved(): unknown[][] {
    const rows = this.#unsaved.splice(0);
    return [0, 1, 2, 3, 4].map((column) => rows.map((row) => row[column]));
  }

  /** Waits for all that has been written so far. Entries that no checkpoint has taken along are written now. */
  async flush(): Promise<void> {
    const sql = "select longhaul.save_entries($1, $3, $4, $5, $6, $7) where longhaul.fence($1, $2)";
    await (this.#unsaved.length > 0 ? this.lease.query(sql, this.takeUnsaved()) : this.lease.caughtUp());
  }

  async read({ head, length }: Span): Promise<Logged<Entry>[]> {
    if (head === null || length === 0) return [];
    if (this.#cached.at(-1)?.id !== head || this.#cached.length < length) {
      await this.flush();
      this.#cached = await readChain(this.lease.db.query, { head, length });
    }
    this.#cached = this.#cached.slice(-length);
    return this.#cached;
  }

  /** Stores a long output whole, and returns the number that its handle carries. */
  async saveOutput(text: string): Promise<number> {
    const [row] = await this.lease.query<{ id: string }>(
      "insert into longhaul.outputs (thread_id, body) select $1, $3 where longhaul.fence($1, $2) returning id",
      [Buffer.from(text)],
    );
    return Number(row?.id);
  }

  /** Ids are drawn ahead, so that state can point at an entry that is not written yet. */
  async #insert<Body extends Entry | Event>(parent: number | null, body: Body, jump = false): Promise<Logged<Body>> {
    if (this.#ids.length === 0) {
      const sql = "select nextval('longhaul.transcript_id_seq') as id from generate_series(1, 100) order by id";
      this.#ids = (await this.lease.db.query<{ id: string }>(sql)).map(({ id }) => id);
    }
    const id = this.#ids.shift() as string;
    const json = JSON.stringify(body);
    this.#unsaved.push([id, parent, body.kind, json, jump]);
    const saved = logged<Body>({ id, at: new Date(), body: json });
    this.onWrite(saved);
    return saved;
  }
}

export interface LogPage {
  /** The id of the last line already seen. */
  after?: number;
  /** The id of the first line that is not wanted. */
  before?: number;
  limit?: number;
  /** Takes the page from the end of the log. */
  last?: boolean;
}

/** A page of all that a thread has written, oldest first. */
export async function readLog(query: Query, thread: string, page: LogPage): Promise<Logged[]> {
  const { after = 0, before = Number.MAX_SAFE_INTEGER, limit = 500, last } = page;
  const rows = await query<Row>(
    `select id, at, body from longhaul.transcript where thread_id = $1 and id > $2 and id < $4
     order by id ${last ? "desc" : "asc"} limit $3`,
    [thread, after, limit, before],
  );
  return (last ? rows.reverse() : rows).map(logged);
}

/** The newest events of one kind, oldest first. */
export async function readEvents(query: Query, thread: string, kind: Event["kind"], limit: number) {
  const rows = await query<Row>(
    "select id, at, body from longhaul.transcript where thread_id = $1 and kind = $2 order by id desc limit $3",
    [thread, kind, limit],
  );
  return rows.map(logged<Event>).reverse();
}

/** How a milestone's attempts went, newest first. */
export async function readAttempts(query: Query, thread: string, milestone: string, limit: number) {
  const rows = await query<Row>(
    `select id, at, body from longhaul.transcript where thread_id = $1 and ${ATTEMPTS} and ${MILESTONE_OF} = $2
     order by id desc limit $3`,
    [thread, milestone, limit],
  );
  return rows.map(logged<Event>);
}

/** @param toReply Stops early, at the newest reply. */
export async function readChain(query: Query, { head, length }: Span, toReply = false): Promise<Logged<Entry>[]> {
  if (head === null || length === 0) return [];
  const rows = await query<Row>(
    `with recursive chain as (
       select id, parent, kind, at, body, 1 as depth from longhaul.transcript where id = $1
       union all
       select t.id, t.parent, t.kind, t.at, t.body, depth + 1
       from chain, lateral (select * from longhaul.transcript where id = chain.parent limit 1) t
       where depth < $2 and not ($3 and chain.kind = 'reply'))
     select id, at, body from chain order by depth desc`,
    [head, length, toReply],
  );
  return rows.map(logged<Entry>);
}

export async function readOutput(query: Query, thread: string, id: number): Promise<string | undefined> {
  const [row] = await query<{ body: Buffer }>(
    "select body from longhaul.outputs where id = $2 and thread_id in (select longhaul.family($1))",
    [thread, id],
  );
  return row?.body.toString();
}

/** For what happens once a run has let go of its lease. */
export async function logUnowned(query: Query, thread: string, event: Event): Promise<void> {
  const sql = "insert into longhaul.transcript (thread_id, kind, body) values ($1, $2, $3)";
  await query(sql, [thread, event.kind, JSON.stringify(event)]);
}

/** Since the last milestone was verified or, before the first, since the thread was made. */
export async function secondsSinceProgress(query: Query, thread: string): Promise<number> {
  const [row] = await query<{ seconds: number }>(
    `select extract(epoch from now() - coalesce((
       select at from longhaul.transcript where thread_id = $1 and kind = 'milestone' and body like '%"text":"Verified %'
       order by id desc limit 1), created_at))::float8 as seconds from longhaul.threads where id = $1`,
    [thread],
  );
  return row?.seconds ?? 0;
}
