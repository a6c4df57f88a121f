/**
 * The statements of every step. Planning them took longer than running them, and a function keeps its plans,
 * which a prepared statement cannot do behind a transaction pooler. Each is safe to call twice.
 */
export const STEP = `
  create function longhaul.save_entries(
    thread text, ids bigint[], parents bigint[], kinds text[], bodies text[], jumps boolean[]
  ) returns void language plpgsql set plan_cache_mode = force_generic_plan as $$ begin
    insert into longhaul.transcript (thread_id, id, parent, kind, body, jump) overriding system value
    select thread, * from unnest(ids, parents, kinds, bodies, jumps) on conflict do nothing;
  end $$;

  -- Saves a checkpoint, its changed channels and its transcript entries. Returns whether the inbox is empty.
  create function longhaul.save_superstep(
    thread text, held integer, ns text, new_id text, parent_id text, body jsonb, meta jsonb,
    channels text[], versions text[], types text[], blobs bytea[], new_point text, new_status text, by_task uuid,
    ids bigint[], parents bigint[], kinds text[], bodies text[], jumps boolean[]
  ) returns boolean language plpgsql set plan_cache_mode = force_generic_plan as $$ begin
    perform longhaul.fence(thread, held);
    perform longhaul.save_entries(thread, ids, parents, kinds, bodies, jumps);
    insert into longhaul.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    select thread, ns, * from unnest(channels, versions, types, blobs) on conflict do nothing;
    insert into longhaul.checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata, point, task)
    values (thread, ns, new_id, parent_id, body, meta, new_point, by_task)
    on conflict (thread_id, checkpoint_ns, checkpoint_id) do update set checkpoint = body, metadata = meta;
    update longhaul.threads set status = new_status, updated_at = now() where id = thread and status is distinct from new_status;
    return not exists (select from longhaul.threads where id = thread and hold is not null)
      and not exists (select from longhaul.steering where thread_id = thread);
  end $$;

  create function longhaul.reserve(
    thread text, held integer, call_id uuid, by_role text, by_model text, most_in float8, most_out float8, most_cost numeric
  ) returns setof longhaul.threads language plpgsql as $$ begin
    perform longhaul.fence(thread, held);
    insert into longhaul.spend (id, thread_id, role, model, input_tokens, output_tokens, cost)
    values (call_id, thread, by_role, by_model, most_in, most_out, most_cost) on conflict do nothing;
    if found then
      update longhaul.threads set tokens = tokens + most_in + most_out, cost = cost + coalesce(most_cost, 0),
        unpriced = unpriced or most_cost is null where id = thread;
    end if;
    return query select * from longhaul.threads where id = thread;
  end $$;

  create function longhaul.settle(
    thread text, held integer, call_id uuid, used_in float8, used_cached float8, used_out float8, paid numeric,
    reserved_tokens float8, reserved_cost numeric, new_steps integer
  ) returns setof longhaul.threads language plpgsql as $$ begin
    perform longhaul.fence(thread, held);
    update longhaul.spend set settled = true, input_tokens = used_in, cached_tokens = used_cached, output_tokens = used_out, cost = paid
    where id = call_id and not settled;
    if found then
      update longhaul.threads set tokens = tokens + used_in + used_out - reserved_tokens,
        cost = cost + coalesce(paid - reserved_cost, 0), steps = steps + new_steps where id = thread;
    end if;
    return query select * from longhaul.threads where id = thread;
  end $$;
`;
