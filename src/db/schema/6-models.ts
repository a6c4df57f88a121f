export const MODELS = `
  -- Running totals of the settled calls, so that the share from the cache is read from one row.
  alter table longhaul.threads
    add column input_tokens float8 not null default 0,
    add column cached_tokens float8 not null default 0;
  update longhaul.threads t set input_tokens = totals.input, cached_tokens = totals.cached
  from (select thread_id, sum(input_tokens) as input, sum(cached_tokens) as cached
        from longhaul.spend where settled group by thread_id) as totals
  where totals.thread_id = t.id;

  -- Two kinds of event get the fields that code reads, which until now it had to find in their words.
  update longhaul.transcript set body = '{"type":"milestone_verified",' || substr(body, 2)
  where kind = 'milestone' and body like '%"text":"Verified %';
  update longhaul.transcript
  set body = '{"rescued":"' || substring(body from 'rescued[.]tar ([0-9a-f]{40})') || '",' || substr(body, 2)
  where kind = 'restore' and body ~ 'rescued[.]tar [0-9a-f]{40}';

  create or replace function longhaul.settle(
    thread text, held integer, call_id uuid, used_in float8, used_cached float8, used_out float8, paid numeric,
    reserved_tokens float8, reserved_cost numeric, new_steps integer
  ) returns setof longhaul.threads language plpgsql as $$ begin
    perform longhaul.fence(thread, held);
    update longhaul.spend set settled = true, input_tokens = used_in, cached_tokens = used_cached, output_tokens = used_out, cost = paid
    where id = call_id and not settled;
    if found then
      update longhaul.threads set tokens = tokens + used_in + used_out - reserved_tokens,
        input_tokens = input_tokens + used_in, cached_tokens = cached_tokens + used_cached,
        cost = cost + coalesce(paid - reserved_cost, 0), steps = steps + new_steps where id = thread;
    end if;
    return query select * from longhaul.threads where id = thread;
  end $$;
`;
