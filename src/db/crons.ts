import { storableJson } from "../base/text.js";
import type { Query } from "./database.js";
import { parseBlob } from "./head.js";
import type { QueuedRun } from "./runs.js";

export interface Cron extends Pick<QueuedRun, "strategy" | "request" | "metadata"> {
  cron_id: string;
  assistant_id: string;
  /** Without a thread, each run gets a new thread. */
  thread_id: string | null;
  schedule: string;
  timezone: string;
  end_time: Date | null;
  enabled: boolean;
}

export type CronFilter = Partial<Pick<Cron, "cron_id" | "assistant_id" | "thread_id" | "enabled" | "metadata">>;

/** Newest first. */
export async function findCrons(query: Query, filter: CronFilter): Promise<Cron[]> {
  const { metadata = {}, ...columns } = filter;
  const rows = await query<Omit<Cron, "request"> & { request: string }>(
    "select * from longhaul.crons c where to_jsonb(c) @> $1 and metadata @> $2 order by created_at desc",
    [storableJson(columns), storableJson(metadata)],
  );
  return rows.map((row) => ({ ...row, request: JSON.parse(row.request) }));
}

/** Returns what a cron's blocked threads wait for. Those are the thread that it runs on, or the ones it started. */
export async function waitingInBlockedThreads<Waiting>(query: Query, { cron_id, thread_id }: Cron): Promise<Waiting[]> {
  const rows = await query<{ blob: Buffer }>(
    `select blob from longhaul.threads t
     cross join lateral (select checkpoint->'channel_versions'->>'waiting' as version from longhaul.checkpoints
                         where thread_id = t.id order by seq desc limit 1) head
     join longhaul.checkpoint_blobs b
       on b.thread_id = t.id and b.checkpoint_ns = '' and b.channel = 'waiting' and b.version = head.version
     where t.status = 'blocked' and (t.id = $2 or t.metadata->>'cron_id' = $1)`,
    [cron_id, thread_id],
  );
  return rows.flatMap(({ blob }): Waiting[] => parseBlob(blob));
}

export async function saveCron(query: Query, cron: Cron): Promise<void> {
  await query(
    `insert into longhaul.crons
       (cron_id, assistant_id, thread_id, schedule, timezone, end_time, enabled, strategy, request, metadata)
     values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
     on conflict (cron_id) do update set schedule = $4, timezone = $5, end_time = $6, enabled = $7, strategy = $8,
       request = $9, metadata = $10, updated_at = now()`,
    [
      ...[cron.cron_id, cron.assistant_id, cron.thread_id, cron.schedule, cron.timezone, cron.end_time],
      ...[cron.enabled, cron.strategy, JSON.stringify(cron.request), storableJson(cron.metadata)],
    ],
  );
}

export async function deleteCron(query: Query, id: string): Promise<void> {
  await query("delete from longhaul.crons where cron_id = $1", [id]);
}
