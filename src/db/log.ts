import type { Event, EventKind } from "../events/events.js";
import { fieldsOf } from "../events/stored.js";
import { type Branch, ROW_IN_STRETCH, STRETCHES } from "./branches.js";
import type { Query } from "./database.js";
import type { Hit } from "./log-search.js";
import { IN_LOG, searchLog } from "./log-search.js";
import { ATTEMPTS, MILESTONE_OF } from "./schema/5-page.js";
import { eventIn, lineIn, type Row } from "./transcript.js";

/* The transcript as people read it: its entries and its events, in the order in which they were written. */

export interface LogPage {
  /** The id of the last line already seen. */
  after?: number;
  /** The id of the first line that is not wanted. */
  before?: number;
  limit?: number;
  /** Takes the page from the end of the log. */
  last?: boolean;
  /** Only the lines that hold this text, letter for letter. */
  grep?: string;
}

const END = Number.MAX_SAFE_INTEGER;

/** A page of all that a thread has written, oldest first. */
export async function readLog(query: Query, thread: string, page: LogPage): Promise<Hit[]> {
  const { after = 0, before = END, limit = 500, last, grep } = page;
  if (grep) return searchLog(query, thread, { after, before, limit, last, grep });
  const rows = await query<Row>(
    `select id, kind, at, body from longhaul.transcript where ${IN_LOG} order by id ${last ? "desc" : "asc"} limit $4`,
    [thread, after, before, limit],
  );
  return (last ? rows.reverse() : rows).map(lineIn);
}

const withFields = (row: Row) => ({ ...eventIn(row), fields: fieldsOf(JSON.parse(row.body)) });

/** The newest events of one kind on any branch, oldest first. Their text is for people, and `fields` for code. */
export async function readEvents(query: Query, thread: string, kind: EventKind, limit: number) {
  const rows = await query<Row>(
    "select id, kind, at, body from longhaul.transcript where thread_id = $1 and kind = $2 order by id desc limit $3",
    [thread, kind, limit],
  );
  return rows.map(withFields).reverse();
}

const MAX_VERDICTS = 5000;

/** What the owner last decided on each call that this thread or its family has asked about, by the call's mark. */
export async function readVerdicts(query: Query, thread: string) {
  const rows = await query<{ body: string }>(
    `select body from longhaul.transcript where thread_id in (select longhaul.family($1)) and kind = 'decision'
     order by id desc limit $2`,
    [thread, MAX_VERDICTS],
  );
  const events: Event[] = rows.map(({ body }) => JSON.parse(body)).reverse();
  return new Map(events.flatMap((event) => (event.type === "decided" && event.call ? [[event.call, event]] : [])));
}

/** All of a child's events of these kinds, oldest first. */
export async function eventsOfChild(query: Query, child: string, kinds: EventKind[]): Promise<Event[]> {
  const rows = await query<{ body: string }>(
    "select body from longhaul.transcript where thread_id = $1 and kind = any($2) order by id",
    [child, kinds],
  );
  return rows.map(({ body }) => JSON.parse(body));
}

/** All that a thread has written itself, whether or not it was rewound. */
export const wholeThread = (thread: string): Branch => [
  { thread, first_seq: 0, last_seq: END, first_row: 0, last_row: END },
];

/** The newest events of one kind on a branch, oldest first, and how many there are in all. */
export async function readSome(query: Query, branch: Branch, kind: EventKind, limit: number) {
  const rows = await query<Row & { total: number }>(
    `select id, kind, at, body, total from longhaul.transcript join (
       select id, (count(*) over ())::int as total from ${STRETCHES} join longhaul.transcript on ${ROW_IN_STRETCH}
       where kind = $2 order by id desc limit $3) as newest using (id)
     order by id`,
    [JSON.stringify(branch), kind, limit],
  );
  return { events: rows.map(withFields), total: rows[0]?.total ?? 0 };
}

/** How a milestone's attempts went on a branch, newest first. */
export async function readAttempts(query: Query, branch: Branch, milestone: string, limit: number) {
  const rows = await query<Row>(
    `select event.* from ${STRETCHES}, lateral (
       select id, kind, at, body from longhaul.transcript where ${ROW_IN_STRETCH} and ${ATTEMPTS} and ${MILESTONE_OF} = $2
       order by id desc limit $3) event
     order by id desc limit $3`,
    [JSON.stringify(branch), milestone, limit],
  );
  return rows.map(eventIn);
}
