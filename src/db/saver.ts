import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  type PendingWrite,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type pg from "pg";
import { storable, storableJson } from "../base/text.js";
import { pin } from "./checkpoints.js";
import type { Database } from "./database.js";

/** The key in `configurable` under which a run passes its lease's number. */
export const LEASE_KEY = "__longhaul_lease";

/** The key under which a run may pass a `BackgroundSave`. */
export const BACKGROUND_SAVE_KEY = "__longhaul_behind";
/**
 * Writes a checkpoint in the background, so that the saver need not wait. To save round trips, the same statement
 * writes the superstep's transcript entries and finds out whether the inbox is empty.
 */
export type BackgroundSave = (write: (entries: unknown[][]) => Promise<{ inboxIsEmpty: boolean }[]>) => Promise<void>;

const PAGE = 100;
const SUPERSTEP_VALUES = Array.from({ length: 19 }, (_, index) => `$${index + 1}`).join();
/** The task id under which LangGraph stores a command's writes. */
const NULL_TASK = "00000000-0000-0000-0000-000000000000";

interface Position {
  thread_id: string;
  checkpoint_ns: string;
  checkpoint_id: string;
  seq: string;
  task: string | null;
}

/**
 * LangGraph's Postgres saver, with three changes. Writes are fenced by the thread's lease. A superstep is one
 * statement. Checkpoints are ordered by the database's sequence, not by ids made from the writers' clocks.
 */
export class Saver extends PostgresSaver {
  readonly #db: Database;
  /**
   * The tasks whose writes were not stored, as the next checkpoint holds them. The key is the checkpoint that each task
   * followed.
   */
  readonly #finished = new Map<string, string>();

  /** @param pointOf Names a checkpoint, such as "step:12", from the channels that it changed. */
  constructor(
    db: Database,
    private readonly pointOf: (changed: Record<string, unknown>) => string | undefined = () => undefined,
  ) {
    // LangGraph's reader only calls `query`, so this stand-in pool lets it survive a lost connection too.
    const pool = { query: async (sql: string, values: unknown[]) => ({ rows: await db.query(sql, values) }) };
    super(pool as pg.Pool, undefined, { schema: "longhaul" });
    this.#db = db;
  }

  /** The database migrates itself on first use. */
  override async setup(): Promise<void> {}

  override end(): Promise<void> {
    return this.#db.close();
  }

  override async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    const { thread_id, checkpoint_ns = "", checkpoint_id } = config.configurable ?? {};
    if (thread_id === undefined) return undefined;
    if (checkpoint_id && config.configurable?.[LEASE_KEY] !== undefined)
      await pin(this.#db.query, thread_id, checkpoint_id);
    if (checkpoint_id) return super.getTuple(config);
    for await (const head of this.list({ configurable: { thread_id, checkpoint_ns } }, { limit: 1 })) return head;
    return undefined;
  }

  /** Newest first, loaded as they are consumed, so a long history never sits in memory. */
  override async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const filter = options.filter && Object.keys(options.filter).length > 0 ? storableJson(options.filter) : null;
    const before = options.before?.configurable?.checkpoint_id;
    let below: string | undefined;
    let newer: { tuple: CheckpointTuple; task: string | null } | undefined;
    for (let left = options.limit ?? Number.POSITIVE_INFINITY; left > 0; left -= PAGE) {
      const page: Position[] = await this.#db.query<Position>(
        `select thread_id, checkpoint_ns, checkpoint_id, seq, task from longhaul.checkpoints
         where ($1::text is null or thread_id = $1) and ($2::text is null or checkpoint_ns = $2)
           and ($3::text is null or checkpoint_id = $3) and ($4::jsonb is null or metadata @> $4)
           and ($5::text is null or seq < (
             select max(seq) from longhaul.checkpoints
             where ($1::text is null or thread_id = $1) and ($2::text is null or checkpoint_ns = $2)
               and checkpoint_id = $5))
           and ($6::bigint is null or seq < $6)
         order by seq desc limit $7`,
        [thread_id, checkpoint_ns, checkpoint_id || null, filter, before, below, Math.min(left, PAGE)],
      );
      for (const { seq, task, ...configurable } of page) {
        const tuple = await super.getTuple({ configurable });
        below = seq;
        if (!tuple) continue;
        if (newer?.task && newer.tuple.parentConfig?.configurable?.checkpoint_id === tuple.checkpoint.id) {
          tuple.pendingWrites?.push(...writesBetween(tuple.checkpoint, newer.tuple.checkpoint, newer.task));
        }
        newer = { tuple, task };
        yield tuple;
      }
      if (page.length < PAGE) return;
    }
  }

  override async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { thread_id, checkpoint_ns, checkpoint_id: parent, lease } = target(config);
    const { channel_values: values, ...whole } = checkpoint;
    // LangGraph rebuilds `__interrupt__` on every resume before reading it, so it is not stored.
    const { __interrupt__: _rebuilt, ...versions_seen } = whole.versions_seen;
    const rest = { ...whole, versions_seen };
    const task = this.#finished.get(parent);
    this.#finished.delete(parent);
    // An emptied channel gets no row: the reader treats a missing one as empty.
    const channels = Object.keys(newVersions).filter((channel) => channel in values);
    const blobs = await Promise.all(channels.map((channel) => this.serde.dumpsTyped(values[channel])));
    const write = (entries: unknown[][] = [[], [], [], [], []]) =>
      this.#db.query<{ inboxIsEmpty: boolean }>(
        `select longhaul.save_superstep(${SUPERSTEP_VALUES}) as "inboxIsEmpty"`,
        [
          ...[thread_id, lease, checkpoint_ns, checkpoint.id, parent, storableJson(rest)],
          storableJson({ ...metadata, run_id: config.configurable?.run_id }),
          channels,
          channels.map((channel) => String(newVersions[channel])),
          ...typesAndBytes(blobs),
          this.pointOf(Object.fromEntries(channels.map((channel) => [channel, values[channel]]))),
          typeof values.status === "string" ? storable(values.status) : "running",
          task,
          ...entries,
        ],
      );
    const saveInBackground: BackgroundSave | undefined = config.configurable?.[BACKGROUND_SAVE_KEY];
    await (saveInBackground ? saveInBackground(write) : write());
    return { configurable: { thread_id, checkpoint_ns, checkpoint_id: checkpoint.id } };
  }

  override async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, path = ""): Promise<void> {
    const { thread_id, checkpoint_ns, checkpoint_id, lease } = target(config);
    // Longhaul's graph runs one task at a time and saves a checkpoint straight after it, which holds these values.
    if (
      config.configurable?.[BACKGROUND_SAVE_KEY] &&
      taskId !== NULL_TASK &&
      writes.every(([channel]) => !(channel in WRITES_IDX_MAP))
    ) {
      this.#finished.set(checkpoint_id, taskId);
      return;
    }
    // Interrupts, resumes and errors have fixed negative indexes, and the latest one wins.
    const byIndex = new Map(writes.map((write, index) => [WRITES_IDX_MAP[write[0]] ?? index, write]));
    const kept = [...byIndex.values()];
    const blobs = await Promise.all(kept.map(([, value]) => this.serde.dumpsTyped(value)));
    await this.#db.query(
      `insert into longhaul.checkpoint_writes
         (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
       select $1, $3, $4, $5, $6, w.* from unnest($7::int[], $8::text[], $9::text[], $10::bytea[]) as w
       where (select longhaul.fence($1, $2))
       on conflict (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
       do update set channel = excluded.channel, type = excluded.type, blob = excluded.blob where excluded.idx < 0`,
      [
        ...[thread_id, lease, checkpoint_ns, checkpoint_id, taskId, path],
        [...byIndex.keys()],
        kept.map(([channel]) => channel),
        ...typesAndBytes(blobs),
      ],
    );
  }

  override async deleteThread(threadId: string): Promise<void> {
    await this.#db.transaction(async (query) => {
      await query("select longhaul.fence($1, null)", [threadId]);
      for (const table of ["checkpoints", "checkpoint_blobs", "checkpoint_writes"]) {
        await query(`delete from longhaul.${table} where thread_id = $1`, [threadId]);
      }
    });
  }
}

/** What a task wrote, for a history to show. */
function writesBetween(before: Checkpoint, after: Checkpoint, task: string): CheckpointPendingWrite[] {
  return Object.entries(after.channel_values)
    .filter(([channel]) => after.channel_versions[channel] !== before.channel_versions[channel])
    .map(([channel, value]) => [task, channel, value]);
}

function target(config: RunnableConfig) {
  const { thread_id, checkpoint_ns = "", checkpoint_id, [LEASE_KEY]: lease } = config.configurable ?? {};
  if (!thread_id) throw new Error('Saving a checkpoint needs "thread_id" in "configurable".');
  return { thread_id, checkpoint_ns, checkpoint_id, lease };
}

function typesAndBytes(blobs: [string, Uint8Array][]): [string[], Buffer[]] {
  return [blobs.map(([type]) => type), blobs.map(([, bytes]) => Buffer.from(bytes))];
}
