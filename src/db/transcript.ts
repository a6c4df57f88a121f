import { storableJson } from "../base/text.js";
import { type Event, type WordedEvent, wordEvent } from "../events/events.js";
import { wordsOf } from "../events/stored.js";
import type { ChangedFiles } from "./changes.js";
import type { Query } from "./database.js";
import type { Entry, Logged } from "./entries.js";
import { drawId, IdSupply } from "./ids.js";
import type { Lease } from "./lease.js";

/** The last `length` entries of the chain that ends at `head`. */
export interface Span {
  head: number | null;
  length: number;
}

export const ENTRY_KINDS = ["reply", "result", "note"];

export interface Row {
  id: string;
  kind: string;
  at: Date;
  body: string;
}

const stamped = <Body>(body: Body, { id, at }: Row) => ({ ...body, id: Number(id), at: at.toISOString() });
const entryIn = (row: Row): Logged<Entry> => stamped(JSON.parse(row.body), row);
export const eventIn = (row: Row): Logged<WordedEvent> => stamped(wordsOf(JSON.parse(row.body)), row);
export const lineIn = (row: Row): Logged => (ENTRY_KINDS.includes(row.kind) ? entryIn(row) : eventIn(row));

/**
 * An append-only tree of entries. State points at one of them, so an entry written by a superstep that never
 * committed is simply not on the path, and branches share their past.
 */
export class Transcript {
  /** The span last read or written, which saves reading the window again at every step. */
  #cached: Logged<Entry>[] = [];
  #appended: number | undefined;
  readonly #ids: IdSupply;
  /** The prompt prefix and the list that were used last. Each is needed at every step, and seldom changes. */
  #prefix: { json: string; id: number } | undefined;
  #list: { id: number; items: unknown[] } | undefined;
  /** The pictures of the last prompt that had any. */
  #pictures = new Map<number, string>();
  readonly #unsaved: unknown[][] = [];

  constructor(
    private readonly lease: Lease,
    private readonly onWrite: (line: Logged) => void,
  ) {
    this.#ids = new IdSupply(lease.db.query, "transcript");
  }

  async append(parent: number | null, entry: Entry): Promise<number> {
    const saved = entryIn(await this.#insert(parent, entry.kind, JSON.stringify(entry), parent !== this.#appended));
    this.onWrite(saved);
    this.#appended = saved.id;
    this.#cached = this.#cached.at(-1)?.id === parent ? [...this.#cached, saved] : [saved];
    return saved.id;
  }

  async record(event: Event): Promise<void> {
    this.onWrite(eventIn(await this.#insert(null, wordEvent(event).kind, JSON.stringify(event))));
    await this.flush();
  }

  /** Records which files changed. Like an entry, the record is saved with the next checkpoint. */
  async noteChanges(changes: ChangedFiles): Promise<void> {
    await this.#insert(null, "changes", storableJson(changes));
  }

  /** The values for `save_entries`. Entries wait here for the next checkpoint, as they count only once it is saved. */
  takeUnsaved(): unknown[][] {
    const rows = this.#unsaved.splice(0);
    return [0, 1, 2, 3, 4].map((column) => rows.map((row) => row[column]));
  }

  /** Waits for all pending writes, and writes the entries that have not been saved with a checkpoint. */
  async flush(): Promise<void> {
    const sql = "select longhaul.save_entries($1, $3, $4, $5, $6, $7) where longhaul.fence($1, $2)";
    await (this.#unsaved.length > 0 ? this.lease.query(sql, this.takeUnsaved()) : this.lease.flush());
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
    const id = await drawId(this.lease.db.query, "outputs");
    await this.lease.query(
      `insert into longhaul.outputs (thread_id, id, body) overriding system value
       select $1, $3, $4 where longhaul.fence($1, $2) on conflict do nothing`,
      [id, Buffer.from(text)],
    );
    return Number(id);
  }

  /** Stores a prompt's opening and tools, unless they are those of the last prompt. */
  async savePrefix(json: string): Promise<number> {
    if (this.#prefix?.json !== json) this.#prefix = { json, id: await this.saveOutput(json) };
    return this.#prefix.id;
  }

  /** A stored output that is a JSON list. */
  async readList<Item>(id: number): Promise<Item[]> {
    const { db, thread } = this.lease;
    if (this.#list?.id !== id) this.#list = { id, items: JSON.parse(String(await readOutput(db.query, thread, id))) };
    return this.#list.items as Item[];
  }

  /** These pictures in base64, by their numbers. */
  async readPictures(ids: number[]): Promise<ReadonlyMap<number, string>> {
    const { db, thread } = this.lease;
    const pictures = new Map<number, string>();
    for (const id of ids) pictures.set(id, this.#pictures.get(id) ?? String(await readOutput(db.query, thread, id)));
    this.#pictures = pictures;
    return pictures;
  }

  /** Ids are allocated in advance, so that state can point at an entry that is not written yet. */
  async #insert(parent: number | null, kind: string, body: string, jump = false): Promise<Row> {
    const [id] = (await this.#ids.take(1)) as [string];
    this.#unsaved.push([id, parent, kind, body, jump]);
    return { id, kind, at: new Date(), body };
  }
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
     select id, kind, at, body from chain order by depth desc`,
    [head, length, toReply],
  );
  return rows.map(entryIn);
}

export async function readOutput(query: Query, thread: string, id: number): Promise<string | undefined> {
  const [row] = await query<{ body: Buffer }>(
    "select body from longhaul.outputs where id = $2 and thread_id in (select longhaul.family($1))",
    [thread, id],
  );
  return row?.body.toString();
}

/** Logs an event without a fence, for what happens after a run has released its lease. */
export async function logUnowned(query: Query, thread: string, event: Event): Promise<void> {
  await query(
    "insert into longhaul.transcript (id, thread_id, kind, body) overriding system value values ($1, $2, $3, $4) on conflict do nothing",
    [await drawId(query, "transcript"), thread, wordEvent(event).kind, JSON.stringify(event)],
  );
}

/** Seconds since the last milestone was verified or, before the first, since the thread was made. */
export async function secondsSinceProgress(query: Query, thread: string): Promise<number> {
  const [row] = await query<{ seconds: number }>(
    `select extract(epoch from now() - coalesce((
       select at from longhaul.transcript where thread_id = $1 and kind = 'milestone' and body like '%"type":"milestone_verified"%'
       order by id desc limit 1), created_at))::float8 as seconds from longhaul.threads where id = $1`,
    [thread],
  );
  return row?.seconds ?? 0;
}
