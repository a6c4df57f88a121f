import type { Query } from "./database.js";

/** How LangGraph's serializer writes `undefined`. */
const isUndefined = (value: { lc?: number; type?: string } | null) => value?.lc === 2 && value.type === "undefined";

/** A channel's value, from its row. */
export const parseBlob = (blob: Buffer) =>
  JSON.parse(blob.toString(), (_, value) => (isUndefined(value) ? undefined : value));

/**
 * The channels of a checkpoint, by default the thread's newest, in one statement and without LangGraph, which takes
 * longer to load than a `status` may. `messages` is left out, as only LangChain can read it.
 */
export async function readHead(query: Query, thread: string, checkpoint?: string) {
  const rows = await query<{ checkpoint: string; channel: string; blob: Buffer }>(
    `select checkpoint_id as checkpoint, b.channel, b.blob
     from (select checkpoint_id, checkpoint from longhaul.checkpoints
           where thread_id = $1 and checkpoint_ns = '' and ($2::text is null or checkpoint_id = $2)
           order by seq desc limit 1) head,
       jsonb_each_text(head.checkpoint->'channel_versions') v,
       lateral (select channel, blob from longhaul.checkpoint_blobs
                where thread_id = $1 and checkpoint_ns = '' and channel = v.key and version = v.value and type = 'json' limit 1) b
     where v.key <> 'messages'`,
    [thread, checkpoint],
  );
  const values: Record<string, unknown> = Object.fromEntries(
    rows.map(({ channel, blob }) => [channel, parseBlob(blob)]),
  );
  return { checkpoint: rows[0]?.checkpoint ?? "", values };
}
