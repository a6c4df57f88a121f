/** How much a thread needs its owner. The page lists the highest first. */
export const NEED = `(case when status = 'needs_human' then 3 when status in ('halted', 'blocked', 'failed') then 2
  when status in ('complete', 'cancelled') then 0 else 1 end)`;

/** The events that tell how a milestone's attempts went. */
export const ATTEMPT_KINDS = ["check_passed", "check_failed", "setback", "opinion"];
export const ATTEMPTS = `kind in ('${ATTEMPT_KINDS.join("', '")}')`;
/** Quotes within a JSON string are escaped, so no text can pass for the field. */
export const MILESTONE_OF = `substring(body from '"milestone":"([^"]*)"')`;

export const PAGE = `
  create index on longhaul.threads (${NEED}, updated_at) where not removed;
  create index on longhaul.transcript (thread_id, (${MILESTONE_OF}), id) where ${ATTEMPTS};

  -- The thread's totals when the call was made, so that a chart reads only the steps that it draws.
  alter table longhaul.spend add column steps_before integer, add column tokens_before float8, add column cost_before float8;
  update longhaul.spend s set
    steps_before = greatest(0, t.steps - since.steps), tokens_before = t.tokens - since.tokens, cost_before = t.cost - since.cost
  from longhaul.threads t, (
    select id, count(*) filter (where role = 'executor' and settled and input_tokens > 0) over later as steps,
      sum(input_tokens + output_tokens) over later as tokens, sum(coalesce(cost, 0)) over later as cost
    from longhaul.spend window later as (partition by thread_id order by at desc, id)) as since
  where since.id = s.id and t.id = s.thread_id;
  drop index longhaul.spend_thread_id_idx;
  create index on longhaul.spend (thread_id, steps_before);

  create or replace function longhaul.reserve(
    thread text, held integer, call_id uuid, by_role text, by_model text, most_in float8, most_out float8, most_cost numeric
  ) returns setof longhaul.threads language plpgsql as $$ begin
    perform longhaul.fence(thread, held);
    insert into longhaul.spend (id, thread_id, role, model, input_tokens, output_tokens, cost, steps_before, tokens_before, cost_before)
    select call_id, thread, by_role, by_model, most_in, most_out, most_cost, steps, tokens, cost
    from longhaul.threads where id = thread on conflict do nothing;
    if found then
      update longhaul.threads set tokens = tokens + most_in + most_out, cost = cost + coalesce(most_cost, 0),
        unpriced = unpriced or most_cost is null where id = thread;
    end if;
    return query select * from longhaul.threads where id = thread;
  end $$;
`;
