import { randomUUID } from "node:crypto";
import { storableJson } from "../base/text.js";
import type { Query } from "./database.js";
import { requestWorker } from "./due.js";
import type { Lease } from "./lease.js";

/* The queue of runs for workers. A thread's runs are carried out one at a time, in the order they were created. */

export const GRAPH_ID = "longhaul";

/** The id that LangGraph's server derives from the graph's name. */
export const DEFAULT_ASSISTANT = "825e6633-8b86-5901-ad12-4d1af05ba206";

export const UNFINISHED = "r.status in ('pending', 'running')";

/** What a run is to do. Rows of this shape outlive releases, so fields may be added but not changed. */
export interface RunRequest {
  input?: unknown;
  command?: { resume?: unknown; update?: unknown };
  /** Starts from this checkpoint and not from the head. */
  checkpoint_id?: string;
  context?: { model?: string; yes?: boolean; budget?: Record<string, unknown> };
  /**
   * No client asked for this run, so it resumes no stopped thread. It only takes up a decision, a wake-up or a dead
   * process's work.
   */
  unasked?: boolean;
  /** The owner asked for this run with `resume`, so it may also resume a thread after a safety stop. */
  isOwnersResume?: boolean;
  /** How the run is streamed, in the options of LangGraph's server. */
  stream?: Record<string, unknown>;
}

export interface QueuedRun {
  id: string;
  thread: string;
  assistant: string;
  status: "pending" | "running" | "success" | "error" | "interrupted";
  strategy: "reject" | "enqueue" | "interrupt";
  request: RunRequest;
  metadata: Record<string, unknown>;
  /** How long until the run may start. */
  waitMs: number;
  cancelled: boolean;
  attempts: number;
  crashes: number;
  firstHead: number;
  checkpoint: string | null;
  error: string | null;
  trace: string | null;
  created_at: Date;
  updated_at: Date;
}

const COLUMNS = `r.id, thread_id as thread, assistant_id as assistant, r.status, strategy, request, r.metadata,
  extract(epoch from not_before - now())::float8 * 1000 as "waitMs", cancelled, attempts, crashes,
  first_head::float8 as "firstHead", checkpoint_id as checkpoint, error, trace, r.created_at, r.updated_at`;

const HEAD = "from longhaul.checkpoints where thread_id = r.thread_id order by seq desc limit 1";

type Row = Omit<QueuedRun, "request"> & { request: string };
const parsed = (rows: Row[]): QueuedRun[] => rows.map((row) => ({ ...row, request: JSON.parse(row.request) }));

const select = async (query: Query, clause: string, values: unknown[]) =>
  parsed(await query<Row>(`select ${COLUMNS} from longhaul.runs r ${clause}`, values));

export const findRun = async (query: Query, id: string): Promise<QueuedRun | undefined> =>
  (await select(query, "where id = $1", [id]))[0];

/** Oldest first. */
export const unfinishedRuns = (query: Query, thread: string): Promise<QueuedRun[]> =>
  select(query, `where thread_id = $1 and ${UNFINISHED} order by seq`, [thread]);

export interface RunFilter {
  thread?: string;
  status?: string;
  limit?: number;
  offset?: number;
}

/** Newest first. */
export function listRuns(query: Query, { thread, status, limit, offset }: RunFilter): Promise<QueuedRun[]> {
  const clause = `where ($1::text is null or thread_id = $1) and ($2::text is null or status = $2)
                  order by seq desc limit $3 offset $4`;
  return select(query, clause, [thread, status, limit, offset]);
}

export type NewRun = Pick<QueuedRun, "thread" | "request"> &
  Partial<Pick<QueuedRun, "id" | "assistant" | "strategy" | "metadata" | "waitMs">>;

/** Must be called in a transaction, so that no run is saved without its request for a worker. */
export async function insertRun(query: Query, run: NewRun): Promise<QueuedRun> {
  const { id = randomUUID(), thread, assistant = DEFAULT_ASSISTANT, strategy = "enqueue", metadata = {} } = run;
  await query(
    `insert into longhaul.runs (id, thread_id, assistant_id, strategy, request, metadata, not_before)
     values ($1, $2, $3, $4, $5, $6, now() + make_interval(secs => $7)) on conflict do nothing`,
    [id, thread, assistant, strategy, JSON.stringify(run.request), storableJson(metadata), (run.waitMs ?? 0) / 1000],
  );
  await requestWorker(query, thread);
  return (await findRun(query, id)) as QueuedRun;
}

/** Marks an attempt. Undefined if the run has ended or been cancelled meanwhile. */
export async function beginAttempt(lease: Lease, run: QueuedRun): Promise<QueuedRun | undefined> {
  const head = `coalesce((select seq ${HEAD}), 0)`;
  await lease.query(
    `update longhaul.runs r set status = 'running', attempts = attempts + 1, updated_at = now(),
       crashes = case when status = 'running' and last_head = ${head} then crashes + at_work::int else 0 end, at_work = false,
       first_head = coalesce(first_head, ${head}), last_head = ${head}
     where id = $3 and attempts = $4 and ${UNFINISHED} and (select longhaul.fence($1, $2))`,
    [run.id, run.attempts],
  );
  const begun = await findRun(lease.db.query, run.id);
  return begun?.status === "running" ? begun : undefined;
}

/** Marks that a node has begun. A worker's death before that is not counted as a crash of this run. */
export async function markAtWork(lease: Lease, id: string): Promise<void> {
  await lease.query("update longhaul.runs set at_work = true where id = $3 and (select longhaul.fence($1, $2))", [id]);
}

export async function saveTrace(query: Query, id: string, trace: string): Promise<void> {
  await query("update longhaul.runs set trace = $2 where id = $1", [id, trace]);
}

/** Returns a run to the queue, so that any worker can continue it. */
export async function postponeRun(query: Query, { id }: QueuedRun, waitMs: number): Promise<void> {
  await query(
    `update longhaul.runs set status = case when cancelled then 'interrupted' else 'pending' end,
       not_before = now() + make_interval(secs => $2), updated_at = now() where id = $1`,
    [id, waitMs / 1000],
  );
}

export async function finishRun(query: Query, { id }: QueuedRun, error?: string): Promise<void> {
  await query(
    `update longhaul.runs r set error = $2, checkpoint_id = (select checkpoint_id ${HEAD}), updated_at = now(),
       status = case when $2::text is not null then 'error' when cancelled then 'interrupted' else 'success' end
     where id = $1`,
    [id, error],
  );
}

/** Cancels runs. A pending run ends at once. A running one is ended by its worker, which pauses the thread. */
export async function cancelRuns(query: Query, ids: string[]): Promise<void> {
  await query(
    `update longhaul.runs r set cancelled = true, updated_at = now(),
       status = case when status = 'pending' then 'interrupted' else status end
     where id = any($1) and ${UNFINISHED}`,
    [ids],
  );
}

/** Deletes a run and the events that it streamed. The checkpoints that it made stay. */
export async function deleteRun(query: Query, { id, thread }: QueuedRun): Promise<void> {
  await query("delete from longhaul.run_events where thread_id = $1 and run_id = $2", [thread, id]);
  await query("delete from longhaul.runs where id = $1", [id]);
}
