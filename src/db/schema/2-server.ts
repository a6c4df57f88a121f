export const SERVER = `
  alter table longhaul.threads
    -- The status in the head checkpoint, so that threads can be filtered without loading one. Null before the first.
    add column status text,
    add column updated_at timestamptz not null default now(),
    add column metadata jsonb not null default '{}',
    -- A worker may go on with it unasked. Not so if it needs a host program's tools, or if a person stopped it.
    add column adoptable boolean not null default false,
    -- When a worker should look at it. A worker moves this into the queue, and clears it.
    add column due_at timestamptz,
    -- It was deleted, and the row stays only because its forks share its past.
    add column removed boolean not null default false;
  update longhaul.threads t set updated_at = created_at, status = (
    select coalesce(btrim(convert_from(b.blob, 'UTF8'), '"'), 'running') from longhaul.checkpoints c
    left join longhaul.checkpoint_blobs b on b.thread_id = c.thread_id and b.checkpoint_ns = c.checkpoint_ns
      and b.channel = 'status' and b.version = c.checkpoint->'channel_versions'->>'status'
    where c.thread_id = t.id order by c.seq desc limit 1);
  create index on longhaul.threads (updated_at);
  create index on longhaul.threads (due_at) where due_at is not null;
  create index on longhaul.threads (id) where owner is not null;
  create index on longhaul.threads using gin (metadata jsonb_path_ops);
  create index on longhaul.outputs (thread_id);

  create table longhaul.runs (
    id text primary key,
    seq bigint generated always as identity,
    thread_id text not null,
    assistant_id text not null,
    status text not null default 'pending'
      check (status in ('pending', 'running', 'success', 'error', 'interrupted')),
    strategy text not null,
    request text not null,
    metadata jsonb not null,
    not_before timestamptz not null,
    cancelled boolean not null default false,
    attempts integer not null default 0,
    -- Attempts in a row whose process died at work, before the thread had moved.
    crashes integer not null default 0,
    -- The latest attempt got past fetching its files and starting its servers.
    at_work boolean not null default false,
    -- The "seq" of the thread's head at the first attempt, and at the latest.
    first_head bigint,
    last_head bigint,
    -- The head when it ended.
    checkpoint_id text,
    error text,
    trace text,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
  );
  create index on longhaul.runs (thread_id, seq);
  create index on longhaul.runs (thread_id, seq) where status in ('pending', 'running');

  create table longhaul.run_events (
    thread_id text not null,
    id bigint generated always as identity,
    run_id text not null,
    at timestamptz not null default now(),
    body text not null,
    primary key (thread_id, id)
  );

  create table longhaul.assistants (
    assistant_id text not null,
    version integer not null,
    latest boolean not null,
    name text not null,
    description text,
    config jsonb not null,
    context jsonb not null,
    metadata jsonb not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (assistant_id, version)
  );

  create table longhaul.crons (
    cron_id text primary key,
    assistant_id text not null,
    thread_id text,
    schedule text not null,
    timezone text not null,
    end_time timestamptz,
    enabled boolean not null,
    strategy text not null,
    request text not null,
    metadata jsonb not null,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now()
  );

  create table longhaul.store (
    namespace text[] not null,
    key text not null,
    value jsonb not null,
    words tsvector generated always as (jsonb_to_tsvector('english', value, '["string"]')) stored,
    created_at timestamptz not null default now(),
    updated_at timestamptz not null default now(),
    primary key (namespace, key)
  );
  create index on longhaul.store using gin (words);
`;
