/** The entries that `recall` searches: all of the conversation but its own calls and results. */
export const SEARCHED = `kind in ('reply', 'result', 'note')
  and body not like '%"tool":"recall"%' and body not like '%"name":"recall"%'`;

export const MEMORY = String.raw`
  alter table longhaul.checkpoints
    -- The task that made it out of its parent. Its writes are then not stored a second time.
    add column task uuid,
    -- Something was built on it by time travel, so "prune" keeps it.
    add column pinned boolean not null default false;

  -- Its parent need not be the entry that its thread wrote last. Between two jumps, a branch is a range of ids.
  alter table longhaul.transcript add column jump boolean not null default false;
  update longhaul.transcript set jump = true where id in (
    select id from (
      select id, parent, lag(id) over (partition by thread_id order by id) as previous
      from longhaul.transcript where kind in ('reply', 'result', 'note')) as chain
    where previous is null or parent is distinct from previous);
  create index on longhaul.transcript (thread_id, id) where jump;

  -- The words in JSON text. Escapes and encoded blobs are dropped, and paths and names fall into their parts.
  -- The cost keeps the planner from computing this for every row where it could use the index.
  create function longhaul.words(body text) returns tsvector language plpgsql immutable parallel safe cost 10000 as $$ begin
    return to_tsvector('english', regexp_replace(left(body, 100000) collate "C",
      '\\u[0-9a-f]{4}|\\.|[A-Za-z0-9+/=]{100,}|[[:punct:]]', ' ', 'g'));
  end $$;
  create index on longhaul.transcript using gin (longhaul.words(body)) with (gin_pending_list_limit = 256) where ${SEARCHED};

  -- Plain arrays, so that the table is the same with and without pgvector.
  alter table longhaul.store add column embedding real[], add column embedded_by text;
`;
