import { storable } from "../base/text.js";
import type { Query } from "./database.js";
import { SEARCHED } from "./schema/3-memory.js";

const MAX_WORDS = 16;
const FOUND = 5;

/** The entries of the branch that ends at `head` whose ids are below `before`. */
export interface Past {
  head: number;
  before: number;
}

/**
 * An entry scores for each word of the text that it holds, and the more the rarer the word.
 * The branch is walked by its jumps and the words are read from the index, so no entry is parsed again.
 */
export function searchEntries(query: Query, { head, before }: Past, text: string) {
  return query<{ at: Date; body: string; words: string[] }>(
    `with recursive branch as (
       select null::text as thread_id, null::bigint as first, null::bigint as last, $1::bigint as before
       union all
       select e.thread_id, j.id, e.id, j.parent from branch,
         lateral (select id, thread_id from longhaul.transcript where id = branch.before limit 1) e,
         lateral (select id, parent from longhaul.transcript where thread_id = e.thread_id and jump and id <= e.id
                  order by id desc limit 1) j),
     ranges as materialized (
       select thread_id, range_agg(int8range(first, last, '[]')) as ids from branch where thread_id is not null group by 1),
     hits as (
       select word, t.id, count(*) over (partition by word) as commonness
       from (select unnest(tsvector_to_array(longhaul.words($2))) as word limit ${MAX_WORDS}) words,
         lateral (select id, thread_id from longhaul.transcript
                  where longhaul.words(body) @@ quote_literal(word)::tsquery and ${SEARCHED} offset 0) t
         join ranges using (thread_id) where ids @> t.id and t.id < $3),
     best as (
       select id, array_agg(word order by commonness) as words, sum(1 / ln(1 + commonness)) as score
       from hits group by id order by score desc, id desc limit ${FOUND})
     select at, body, words from best join longhaul.transcript using (id) order by score desc, id desc`,
    [head, JSON.stringify(storable(text)), before],
  );
}
