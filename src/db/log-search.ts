import { SHORTENED } from "../base/shortened.js";
import { storable } from "../base/text.js";
import type { Logged } from "./entries.js";
import { textsOf } from "./entries.js";
import type { Query } from "./query.js";
import type { Row } from "./transcript.js";
import { lineIn, readOutput } from "./transcript.js";

/** A line of the log. A search result also says which step the line belongs to, and where it matches. */
export type Hit = Logged & { found?: { step?: number; lines: string[]; total: number } };

export const IN_LOG = "thread_id = $1 and id > $2 and id < $3 and kind <> 'changes'";
/** One statement searches at most this range of ids, so that the embedded database can serve others in between. */
const SEARCHED_AT_ONCE = 50_000;
const ROWS_AT_ONCE = 2000;
const MAX_PARTS = 8;
const MOST_LINES = 8;
const CHARS_AROUND = 80;

export async function searchLog(
  query: Query,
  thread: string,
  page: { after: number; before: number; limit: number; last?: boolean; grep: string },
): Promise<Hit[]> {
  const { limit, last, grep } = page;
  // JSON can escape some characters in several ways, so the database searches only for the text between them.
  const parts = storable(grep)
    .split(/["\\/\p{Cc}\ufffd]/u)
    .filter(Boolean)
    .slice(0, MAX_PARTS);
  const holdsParts = ["true", ...parts.map((_, index) => `strpos(body, $${index + 5}) > 0`)].join(" and ");
  let { after, before } = page;
  const found: Hit[] = [];
  while (found.length < limit) {
    const [next] = await query<{ id: number }>(
      `select id::float8 from longhaul.transcript where ${IN_LOG} order by id ${last ? "desc" : "asc"} limit 1`,
      [thread, after, before],
    );
    if (!next) break;
    const from = last ? Math.max(after, next.id - SEARCHED_AT_ONCE) : after;
    const to = last ? before : Math.min(before, next.id + SEARCHED_AT_ONCE);
    // Events are worded when they are read, so the database cannot tell which of them hold the text.
    const rows = await query<Row>(
      `select id, kind, at, body from longhaul.transcript
       where ${IN_LOG} and (kind not in ('reply', 'result', 'note') or strpos(body, '[Shortened.') > 0 or ${holdsParts})
       order by id ${last ? "desc" : "asc"} limit $4`,
      [thread, from, to, ROWS_AT_ONCE, ...parts],
    );
    for (const line of rows.map(lineIn)) {
      const texts = found.length < limit ? await wholeTextsOf(query, thread, line) : [];
      if (texts.some((text) => text.includes(grep)))
        found.push({ ...line, found: { step: await stepAt(query, thread, line.id), ...matchesIn(texts, grep) } });
    }
    const reached = rows.length === ROWS_AT_ONCE ? Number(rows.at(-1)?.id) : undefined;
    if (last) before = reached ?? from + 1;
    else after = reached ?? to - 1;
  }
  return last ? found.reverse() : found;
}

async function wholeTextsOf(query: Query, thread: string, line: Logged): Promise<string[]> {
  const stored = line.kind === "result" && SHORTENED.exec(line.text)?.[1];
  const whole = stored && (await readOutput(query, thread, Number(stored)));
  return whole ? [whole] : textsOf(line);
}

function matchesIn(texts: string[], wanted: string): { lines: string[]; total: number } {
  const [start = ""] = wanted.split("\n");
  const all = texts.flatMap((text) => text.split("\n")).filter((line) => line.includes(start));
  const around = (line: string) =>
    line.slice(Math.max(0, line.indexOf(start) - CHARS_AROUND), line.indexOf(start) + start.length + CHARS_AROUND);
  return { lines: all.slice(0, MOST_LINES).map(around), total: all.length };
}

/** The step whose reply came last before a line. Undefined where that reply was not the executor's. */
async function stepAt(query: Query, thread: string, id: number): Promise<number | undefined> {
  const sql =
    "select id, kind, at, body from longhaul.transcript where thread_id = $1 and kind = 'reply' and id <= $2 order by id desc limit 1";
  const [reply] = (await query<Row>(sql, [thread, id])).map(lineIn);
  return reply?.kind === "reply" && reply.role === "executor" ? reply.step : undefined;
}
