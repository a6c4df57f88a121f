export const BRANCHES = `
  -- The id of the thread's last transcript row when the checkpoint was saved.
  alter table longhaul.checkpoints add column logged bigint;

  -- Older checkpoints are placed by their time.
  create function longhaul.logged_by(saved longhaul.checkpoints) returns bigint language sql stable as $$
    select coalesce(saved.logged, (select max(id) from longhaul.transcript
      where thread_id = saved.thread_id and at <= (saved.checkpoint->>'ts')::timestamptz), 0)
  $$;

  -- A place where a thread went on from another checkpoint than its newest. Between two of them, a branch is a range of
  -- checkpoints and a range of transcript rows. A fork has one at seq 0, which leads into its parent.
  create table longhaul.branchings (
    thread_id text not null,
    seq bigint not null,
    logged bigint not null,
    from_thread text not null,
    from_seq bigint not null,
    from_logged bigint not null,
    primary key (thread_id, seq)
  );
  insert into longhaul.branchings
  select c.thread_id, c.seq, longhaul.logged_by(c), c.thread_id, parent.seq, longhaul.logged_by(parent)
  from (select thread_id, checkpoint_id, parent_checkpoint_id,
          lag(checkpoint_id) over (partition by thread_id order by seq) as previous
        from longhaul.checkpoints where checkpoint_ns = '') as link
    join longhaul.checkpoints c on (c.thread_id, c.checkpoint_ns, c.checkpoint_id) = (link.thread_id, '', link.checkpoint_id)
    join longhaul.checkpoints parent
      on (parent.thread_id, parent.checkpoint_ns, parent.checkpoint_id) = (link.thread_id, '', link.parent_checkpoint_id)
  where link.parent_checkpoint_id <> link.previous;

  -- A trigger, so that it holds for a rewind, a replay and an edit of state alike. Its plans are kept, so they
  -- must use the indexes even if they are made while the tables are tiny.
  create function longhaul.place_checkpoint() returns trigger language plpgsql
  set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_sort = off as $$
  declare head longhaul.checkpoints;
  begin
    new.logged := coalesce((select id from longhaul.transcript
      where (thread_id, id) > (new.thread_id, 0) and (thread_id, id) < (new.thread_id, 9223372036854775807)
      order by thread_id desc, id desc limit 1), 0);
    select * into head from longhaul.checkpoints where thread_id = new.thread_id order by seq desc limit 1;
    if head.checkpoint_id not in (new.parent_checkpoint_id, new.checkpoint_id) then
      -- A superstep's own rows are written before its checkpoint, and belong to the new branch.
      insert into longhaul.branchings
      select new.thread_id, new.seq, case when new.metadata->>'source' = 'loop' then longhaul.logged_by(head) else new.logged end,
        new.thread_id, parent.seq, longhaul.logged_by(parent)
      from longhaul.checkpoints parent
      where (thread_id, checkpoint_ns, checkpoint_id) = (new.thread_id, '', new.parent_checkpoint_id);
    end if;
    return new;
  end $$;
  create trigger place before insert on longhaul.checkpoints for each row
  when (new.checkpoint_ns = '') execute function longhaul.place_checkpoint();

  create index on longhaul.transcript using gin ((body::jsonb->'paths')) with (gin_pending_list_limit = 256)
  where kind = 'changes';

  -- The job as its owner last amended it. It stands outside the checkpoints, so that no rewind takes it back.
  alter table longhaul.threads add column amended_job text;

  -- The call has ended, and what it used will never be known.
  alter table longhaul.spend add column lost boolean not null default false;

  -- A thread with a note in its inbox is not complete. Those that were completed so stay complete, and their log says so.
  with unread as (
    delete from longhaul.steering s using longhaul.threads t where t.id = s.thread_id and t.status = 'complete'
    returning s.id, s.thread_id, s.body)
  insert into longhaul.transcript (thread_id, kind, body)
  select thread_id, 'decision', '{"type":"note_came_late","note":' || body || '}' from unread order by id;
`;
