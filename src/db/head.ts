import type { Query } from "./database.js";

/** How LangGraph's serializer writes `undefined`. */
const isUndefined = (value: { lc?: number; type?: string } | null) => value?.lc === 2 && value.type === "undefined";

/** A channel's value, from its row. */
export const parseBlob = (blob: Buffer | string) =>
  JSON.parse(blob.toString(), (_, value) => (isUndefined(value) ? undefined : value));

/**
 * Reads the channels of a checkpoint, by default the thread's newest, in one statement. It avoids LangGraph, which
 * loads too slowly for `status`. `messages` is left out, as only LangChain can read it.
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

/**
 * A page of a thread's checkpoints on all of its branches, newest first, with the named channels of each.
 * @param before The page starts below this checkpoint.
 */
export async function listCheckpoints(
  query: Query,
  thread: string,
  channels: string[],
  limit: number,
  before?: string,
) {
  const own = "thread_id = $1 and checkpoint_ns = ''";
  const rows = await query<{
    checkpoint: string;
    parent: string | null;
    at: string;
    point: string | null;
    next: string | null;
    blobs: Record<string, string> | null;
  }>(
    // LangGraph marks the node that runs next by filling its channel: `branch:to:NODE`, or `__start__`.
    `select checkpoint_id as checkpoint, parent_checkpoint_id as parent, checkpoint->>'ts' as at, stored.*,
       (select page.point where not exists (
          select from longhaul.checkpoints where ${own} and point = page.point and seq > page.seq)) as point
     from (select * from longhaul.checkpoints where ${own}
             and ($4::text is null or seq < (select seq from longhaul.checkpoints where ${own} and checkpoint_id = $4))
           order by seq desc limit $3) page,
       lateral (
         select json_object_agg(channel, convert_from(blob, 'UTF8')) filter (where channel = any($2)) as blobs,
           min(replace(channel, 'branch:to:', '')) filter (where channel <> all($2)) as next
         from jsonb_each_text(page.checkpoint->'channel_versions') v,
           lateral (select channel, blob from longhaul.checkpoint_blobs
                    where ${own} and channel = v.key and version = v.value and type = 'json' limit 1) b
         where v.key = any($2) or v.key = '__start__' or v.key like 'branch:to:%') stored
     order by seq desc`,
    [thread, channels, limit, before],
  );
  return rows.map(({ blobs, ...row }) => ({
    ...row,
    values: Object.fromEntries(Object.entries(blobs ?? {}).map(([channel, json]) => [channel, parseBlob(json)])),
  }));
}
