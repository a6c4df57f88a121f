/** The SQLSTATE that `longhaul.fence` raises. */
export const LEASE_LOST = "LH001";

export const THREADS = `
  -- The three tables of the stock Postgres saver, whose reader Longhaul keeps. "seq" orders a thread without clocks.
  create table longhaul.checkpoints (
    thread_id text not null,
    checkpoint_ns text not null,
    checkpoint_id text not null,
    parent_checkpoint_id text,
    checkpoint jsonb not null,
    metadata jsonb not null,
    seq bigint generated always as identity,
    point text,
    primary key (thread_id, checkpoint_ns, checkpoint_id)
  );
  create index on longhaul.checkpoints (thread_id, seq);
  create index on longhaul.checkpoints (thread_id, point, seq) where point is not null;

  create table longhaul.checkpoint_blobs (
    thread_id text not null,
    checkpoint_ns text not null,
    channel text not null,
    version text not null,
    type text not null,
    blob bytea,
    primary key (thread_id, checkpoint_ns, channel, version)
  );

  create table longhaul.checkpoint_writes (
    thread_id text not null,
    checkpoint_ns text not null,
    checkpoint_id text not null,
    task_id text not null,
    task_path text not null,
    idx integer not null,
    channel text not null,
    type text,
    blob bytea not null,
    primary key (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
  );

  create table longhaul.threads (
    id text primary key,
    name text unique,
    -- The thread that this one, or its ancestor, was forked from. Null for a thread that is no fork.
    root text,
    -- What a person has asked of the thread from outside: pause, cancel or undo.
    hold text,
    job text,
    settings text not null default '{}',
    created_at timestamptz not null default now(),
    waits integer not null default 0,
    lease integer not null default 0,
    owner jsonb,
    lease_expires_at timestamptz,
    -- Running totals of the spend ledger, so that judging a budget reads one row.
    steps integer not null default 0,
    tokens float8 not null default 0,
    cost numeric not null default 0,
    unpriced boolean not null default false,
    time_ms float8 not null default 0
  );
  create index on longhaul.threads (created_at);
  create index on longhaul.threads (root) where root is not null;

  -- The threads whose stored outputs and snapshots this one may refer to.
  create function longhaul.family(thread text) returns setof text language sql stable as $$
    with mine as (select coalesce(root, id) as root from longhaul.threads where id = thread)
    select root from mine union select t.id from longhaul.threads t join mine on t.root = mine.root
  $$;

  -- Raises unless "held" is the thread's lease. With no lease, raises if someone else's is live.
  -- The row lock makes a new claim wait until the write that passed the fence has committed.
  create function longhaul.fence(thread text, held integer) returns boolean language plpgsql as $$
  declare t record;
  begin
    select lease, owner, lease_expires_at into t from longhaul.threads where id = thread for key share;
    if (held is null and t.lease_expires_at > now())
      or (held is not null and (t.lease is distinct from held or t.owner is null)) then
      raise exception 'lease lost' using errcode = '${LEASE_LOST}', detail = thread;
    end if;
    return true;
  end $$;

  create table longhaul.transcript (
    id bigint generated always as identity primary key,
    thread_id text not null,
    parent bigint,
    kind text not null,
    at timestamptz not null default now(),
    body text not null
  );
  create index on longhaul.transcript (thread_id, id);
  create index on longhaul.transcript (thread_id, kind, id) where kind not in ('reply', 'result', 'note');

  create table longhaul.outputs (
    id bigint generated always as identity primary key,
    thread_id text not null,
    body bytea not null
  );

  create table longhaul.spend (
    id uuid primary key,
    thread_id text not null,
    at timestamptz not null default now(),
    role text not null,
    model text not null,
    settled boolean not null default false,
    input_tokens float8 not null,
    cached_tokens float8 not null default 0,
    output_tokens float8 not null,
    cost numeric
  );
  create index on longhaul.spend (thread_id);

  create table longhaul.decisions (
    thread_id text not null,
    waiting_id text not null,
    at timestamptz not null default now(),
    body text not null,
    -- The checkpoint that it was given to. A replay of the same question elsewhere must ask again.
    used_at text,
    primary key (thread_id, waiting_id)
  );

  create table longhaul.steering (
    id bigint generated always as identity primary key,
    thread_id text not null,
    body text not null
  );
  create index on longhaul.steering (thread_id);

  -- Rows are never deleted, as a key must hold for as long as its effect does.
  create sequence longhaul.effect_changes;
  create table longhaul.effects (
    id uuid primary key,
    key text not null,
    keyed boolean not null,
    thread_id text not null,
    milestone text not null,
    call text not null,
    tool text not null,
    reversible boolean not null,
    args text not null,
    state text not null check (state in ('intent', 'doubt', 'done', 'failed', 'undone')),
    undo text check (undo in ('due', 'started', 'kept')),
    result text,
    made bigint not null default nextval('longhaul.effect_changes'),
    changed bigint not null default nextval('longhaul.effect_changes'),
    at timestamptz not null default now()
  );
  create unique index on longhaul.effects (key) where state in ('intent', 'doubt', 'done');
  create index on longhaul.effects (key) where state = 'undone';
  create index on longhaul.effects (thread_id, changed);
  create index on longhaul.effects (thread_id, made) where undo in ('due', 'started');

  create table longhaul.rates (
    account text primary key,
    next_at timestamptz not null
  );

  create table longhaul.folders (
    thread_id text primary key,
    host text not null,
    path text not null,
    lease integer not null,
    claimed_at timestamptz not null,
    first text,
    ready boolean not null default false,
    snapshot text,
    call text,
    in_flight boolean not null default false,
    created text[] not null default '{}'
  );
  create index on longhaul.folders (host, path);

  create table longhaul.packs (
    thread_id text not null,
    pack uuid not null,
    part integer not null,
    last boolean not null,
    bytes bytea not null,
    primary key (thread_id, pack, part)
  );
  `;
