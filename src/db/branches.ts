import type { Query } from "./database.js";

/** A range of one thread's history with no branching in it. Both ranges include their ends. */
export interface Stretch {
  thread: string;
  first_seq: number;
  last_seq: number;
  first_row: number;
  last_row: number;
}

/** A checkpoint's history, newest first. It skips what was rewound, and continues from a fork into its parent. */
export type Branch = Stretch[];

/** For a `from` clause: the stretches of the branch that is given as JSON in `$1`. */
export const STRETCHES = `jsonb_to_recordset($1)
  as stretch(thread text, first_seq bigint, last_seq bigint, first_row bigint, last_row bigint)`;
export const ROW_IN_STRETCH = "thread_id = stretch.thread and id between stretch.first_row and stretch.last_row";

interface Position {
  thread: string;
  seq: number;
  logged: number;
}

interface Branching extends Position {
  from: Position;
}

const END = Number.MAX_SAFE_INTEGER;

/** The branch that ends at the thread's head, or at this checkpoint. */
export async function readBranch(query: Query, thread: string, checkpoint?: string): Promise<Branch> {
  const branchings = await query<Branching>(
    `select thread_id as thread, seq::float8, logged::float8,
       json_build_object('thread', from_thread, 'seq', from_seq, 'logged', from_logged) as from
     from longhaul.branchings where thread_id in (select longhaul.family($1)) order by seq desc`,
    [thread],
  );
  const end = checkpoint === undefined ? undefined : await positionOf(query, thread, checkpoint);
  const branch: Branch = [];
  for (let at: Position | undefined = end ?? { thread, seq: END, logged: END }; at; ) {
    const { thread, seq, logged }: Position = at;
    const start: Branching | undefined = branchings.find((each) => each.thread === thread && each.seq <= seq);
    branch.push({
      thread,
      first_seq: start?.seq ?? 0,
      last_seq: seq,
      first_row: (start?.logged ?? 0) + 1,
      last_row: logged,
    });
    at = start?.from;
  }
  return branch;
}

export async function positionOf(query: Query, thread: string, checkpoint: string): Promise<Position | undefined> {
  const [position] = await query<Position>(
    `select thread_id as thread, seq::float8, longhaul.logged_by(c)::float8 as logged from longhaul.checkpoints c
     where thread_id = $1 and checkpoint_ns = '' and checkpoint_id = $2`,
    [thread, checkpoint],
  );
  return position;
}

/** Records that the fork's next checkpoints continue from this checkpoint of one of its ancestor threads. */
export async function linkFork(query: Query, fork: string, parent: string, checkpoint: string): Promise<void> {
  await query(
    `insert into longhaul.branchings
     select $1, coalesce((select max(seq) + 1 from longhaul.checkpoints where thread_id = $1), 0),
       coalesce((select max(id) from longhaul.transcript where thread_id = $1), 0), thread_id, seq, longhaul.logged_by(c)
     from longhaul.checkpoints c where thread_id = $2 and checkpoint_ns = '' and checkpoint_id = $3 on conflict do nothing`,
    [fork, parent, checkpoint],
  );
}

/** Returns the thread that this one was forked from. Undefined if it is not a fork, or predates schema 8. */
export async function forkedFrom(query: Query, thread: string): Promise<string | undefined> {
  const sql = "select from_thread as parent from longhaul.branchings where thread_id = $1 and seq = 0";
  return (await query<{ parent: string }>(sql, [thread]))[0]?.parent;
}

/** The checkpoints at which the branch's work began and its milestones passed, oldest first. `prune` keeps these. */
export function listBoundaries(query: Query, branch: Branch) {
  return query<{ thread: string; checkpoint: string; point: string; at: string }>(
    `select thread_id as thread, checkpoint_id as checkpoint, point, checkpoint->>'ts' as at
     from ${STRETCHES} join longhaul.checkpoints on thread_id = stretch.thread and seq between first_seq and last_seq
     where point like 'milestone:%' or point = 'step:0' order by seq`,
    [JSON.stringify(branch)],
  );
}

/** Whether the thread was begun before schema 8, which is the first to record what each step changed. */
export async function predatesChangeRecords(query: Query, thread: string): Promise<boolean> {
  const sql = "select logged is null as old from longhaul.checkpoints where thread_id = $1 order by seq limit 1";
  return (await query<{ old: boolean }>(sql, [thread]))[0]?.old === true;
}
