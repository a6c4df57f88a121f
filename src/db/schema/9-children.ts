export const CHILDREN = `
  alter table longhaul.threads
    -- For a child: the thread whose items it works on, and what it starts from, as JSON.
    add column parent text,
    add column assignment text,
    -- The parent has taken this child's work in, or has given it up. It never runs again.
    add column retired boolean not null default false,
    -- For a parent whose provider has pushed back: when a child may next call, and the gap between two calls.
    add column next_call_at timestamptz,
    add column call_gap_ms float8 not null default 0;
  create index on longhaul.threads (parent) where parent is not null;
  create index on longhaul.threads (parent) where parent is not null and not retired;

  -- A child may refer to its parent's rows, but nobody to a child's. So a family stays small, however many items it has.
  drop index longhaul.threads_root_idx;
  create index on longhaul.threads (root) where root is not null and parent is null;
  create or replace function longhaul.family(thread text) returns setof text language sql stable as $$
    with mine as (select id, coalesce(root, id) as root from longhaul.threads where id = thread)
    select id from mine union select root from mine
    union select t.id from longhaul.threads t join mine on t.root = mine.root where t.parent is null
  $$;

  -- The workers that are alive, and how many more threads each would take.
  create table longhaul.workers (id uuid primary key, room integer not null, seen_at timestamptz not null);

  -- A child's call is a row of its parent's, which names the child.
  alter table longhaul.spend add column child text;
  update longhaul.spend s set lost = true from longhaul.threads t
  where t.id = s.thread_id and not s.settled and not s.lost and s.steps_before is distinct from t.steps;
  create index on longhaul.spend (thread_id) where not settled and not lost;

  -- What the others who spend from this budget have set aside for calls that are still being answered.
  create function longhaul.in_flight(payer text, but text, out steps integer, out tokens float8, out cost numeric)
  language plpgsql set enable_seqscan = off as $$ begin
    select 0, 0, 0 into steps, tokens, cost;
    if not exists (select from longhaul.threads where parent = payer and not retired) then return; end if;
    select count(*) filter (where s.role = 'executor'), coalesce(sum(s.input_tokens + s.output_tokens), 0), coalesce(sum(s.cost), 0)
    into steps, tokens, cost from longhaul.spend s
    where s.thread_id = payer and not s.settled and not s.lost and coalesce(s.child, payer) <> but
      and (select t.lease_expires_at > now() from longhaul.threads t where t.id = coalesce(s.child, payer));
  end $$;

  create function longhaul.totals(t longhaul.threads, less_tokens float8, less_cost numeric) returns json language sql stable as $$
    select json_build_object('steps', t.steps, 'tokens', t.tokens - less_tokens, 'cost', t.cost - less_cost,
      'unpriced', t.unpriced, 'timeMs', t.time_ms, 'inputTokens', t.input_tokens, 'cachedTokens', t.cached_tokens)
  $$;

  -- A thread's own totals, and those that its budget is judged by. Neither holds the others' calls in flight.
  create function longhaul.spending(thread text) returns json language plpgsql set enable_seqscan = off as $$
  declare me longhaul.threads; payer longhaul.threads; others record; shared json;
  begin
    select * into me from longhaul.threads where id = thread;
    if me.parent is null then payer := me; else select * into payer from longhaul.threads where id = me.parent; end if;
    others := longhaul.in_flight(payer.id, thread);
    shared := longhaul.totals(payer, others.tokens, others.cost);
    return json_build_object('shared', shared, 'own', case when me.parent is null then shared else longhaul.totals(me, 0, 0) end);
  end $$;

  -- Reserves a call if the budget covers it beside all that is spent and set aside. The lock on the payer's row makes
  -- the family's reservations take turns.
  drop function longhaul.reserve;
  create function longhaul.reserve(
    thread text, held integer, call_id uuid, by_role text, by_model text, most_in float8, most_out float8, most_cost numeric,
    max_steps float8, max_tokens float8, max_cost numeric, out granted boolean, out wait_ms float8, out spending json
  ) language plpgsql set enable_seqscan = off as $$
  declare me longhaul.threads; payer longhaul.threads; calls integer := 1;
  begin
    perform longhaul.fence(thread, held);
    select * into me from longhaul.threads where id = thread;
    select * into payer from longhaul.threads where id = coalesce(me.parent, thread) for no key update;
    wait_ms := 0;
    if me.parent is not null then
      wait_ms := greatest(0, extract(epoch from payer.next_call_at - clock_timestamp()) * 1000);
    end if;
    -- A child begins only if that leaves a further call for itself and for each sibling that has begun. Otherwise a
    -- short budget would go on many beginnings, and finish nothing.
    if me.parent is not null and me.tokens = 0 then
      select case when count(*) = 0 then 1 else count(*) + 2 end into calls from longhaul.threads
      where parent = payer.id and not retired and tokens > 0 and lease_expires_at > now();
    end if;
    granted := exists (select from longhaul.spend where id = call_id);
    if not granted and wait_ms = 0
      and payer.tokens + calls * (most_in + most_out) <= max_tokens
      and (max_cost is null or payer.cost + calls * coalesce(most_cost, 0) <= max_cost + 1e-9)
      and (by_role <> 'executor' or payer.steps + (longhaul.in_flight(payer.id, thread)).steps + calls <= max_steps)
    then
      granted := true;
      insert into longhaul.spend (id, thread_id, child, role, model, input_tokens, output_tokens, cost, steps_before, tokens_before, cost_before)
      values (call_id, payer.id, nullif(thread, payer.id), by_role, by_model, most_in, most_out, most_cost, payer.steps, payer.tokens, payer.cost);
      update longhaul.threads set tokens = tokens + most_in + most_out, cost = cost + coalesce(most_cost, 0),
        unpriced = unpriced or most_cost is null,
        next_call_at = case when call_gap_ms > 0 and id <> thread
          then clock_timestamp() + call_gap_ms * interval '1 millisecond' else next_call_at end
      where id in (payer.id, thread);
    end if;
    spending := longhaul.spending(thread);
  end $$;

  drop function longhaul.settle;
  create function longhaul.settle(
    thread text, held integer, call_id uuid, used_in float8, used_cached float8, used_out float8, paid numeric,
    reserved_tokens float8, reserved_cost numeric, new_steps integer
  ) returns json language plpgsql set enable_seqscan = off as $$
  declare payer text;
  begin
    perform longhaul.fence(thread, held);
    update longhaul.spend set settled = true, input_tokens = used_in, cached_tokens = used_cached, output_tokens = used_out, cost = paid
    where id = call_id and not settled returning thread_id into payer;
    if found then
      -- The payer's row is locked first, as in a reservation. Each step narrows the gap between calls again.
      if payer <> thread then perform from longhaul.threads where id = payer for no key update; end if;
      update longhaul.threads set tokens = tokens + used_in + used_out - reserved_tokens,
        input_tokens = input_tokens + used_in, cached_tokens = cached_tokens + used_cached,
        cost = cost + coalesce(paid - reserved_cost, 0), steps = steps + new_steps,
        call_gap_ms = case when new_steps = 0 then call_gap_ms when call_gap_ms > 20 then call_gap_ms * 0.9 else 0 end
      where id in (payer, thread);
    end if;
    return longhaul.spending(thread);
  end $$;
`;
