export const LANDINGS = `
  -- Each time that a thread has written its work to the owner's folder, and the folder's snapshots before and after.
  -- The row is made before the first file is written.
  create table longhaul.landings (
    thread_id text not null,
    number integer not null,
    folder text not null,
    before text not null,
    after text not null,
    whole boolean not null,
    done boolean not null default false,
    primary key (thread_id, number)
  );

  -- A thread that has asked whether some changes are its owner's, or was told that they are, keeps them.
  update longhaul.folders f set in_flight = false, call = call || ' half kept' from longhaul.threads t
  where t.id = f.thread_id and f.in_flight and strpos(t.settings, '"unclearChanges":"undo"') = 0
    and (strpos(t.settings, '"unclearChanges":"keep"') > 0 or t.status = 'needs_human');
`;
