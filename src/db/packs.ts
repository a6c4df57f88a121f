import type { Query } from "./database.js";
import type { Lease } from "./lease.js";

/* The git objects of snapshots. A pack is stored in parts, and counts only once its last part is there. */

const FAMILY = "in (select longhaul.family($1))";

export interface StoredPack {
  owner: string;
  pack: string;
  bytes: number;
  /** Roughly how many more bytes the pack takes once it is unpacked. */
  expandsBy: number;
}

export interface PackPart {
  pack: string;
  part: number;
  last: boolean;
  bytes: Buffer;
  /** The pack holds differences from objects in the packs before it. */
  thin: boolean;
  expandsBy: number;
}

export async function savePackPart(lease: Lease, { pack, part, last, bytes, thin, expandsBy }: PackPart) {
  await lease.query(
    `insert into longhaul.packs (thread_id, pack, part, last, bytes, position, expands_by)
     select $1, $3, $4, $5, $6, case when $7 then nextval('longhaul.pack_positions') end, $8
     where longhaul.fence($1, $2) on conflict do nothing`,
    [pack, part, last, bytes, thin, expandsBy],
  );
}

/** The packs of a thread's family, or only its own, each after those that it builds on. */
export function listPacks(query: Query, thread: string, of: "family" | "own" = "family") {
  return query<StoredPack & { whole: boolean }>(
    `select thread_id as owner, pack, sum(octet_length(bytes))::float8 as bytes, bool_or(last) as whole,
       max(expands_by) as "expandsBy"
     from longhaul.packs where thread_id ${of === "own" ? "= $1" : FAMILY}
     group by thread_id, pack order by max(position) nulls first`,
    [thread],
  );
}

/** The parts of these packs, in order, `limit` at a time. */
export function readPackParts(query: Query, packs: StoredPack[], limit: number, offset: number) {
  return query<{ pack: string; bytes: Buffer }>(
    `select pack, bytes from longhaul.packs
     join unnest($1::text[], $2::uuid[]) with ordinality as wanted(thread_id, pack, place) using (thread_id, pack)
     order by place, part limit $3 offset $4`,
    [packs.map(({ owner }) => owner), packs.map(({ pack }) => pack), limit, offset],
  );
}

export async function deletePacks(lease: Lease, packs: StoredPack[]): Promise<void> {
  await lease.query(
    `delete from longhaul.packs where thread_id ${FAMILY} and pack = any($3) and (select longhaul.fence($1, $2))`,
    [packs.map(({ pack }) => pack)],
  );
}

/** Deletes retired children's packs, which hold only intermediate steps. The parent's packs hold their results. */
export async function deletePacksOfRetired(query: Query, parent: string): Promise<void> {
  await query(
    "delete from longhaul.packs where thread_id in (select id from longhaul.threads where parent = $1 and retired)",
    [parent],
  );
}

/** Lists a thread and its forks, the thread first. `held` stays true after a lease holder has died. */
export function listFamily(query: Query, thread: string): Promise<{ id: string; held: boolean }[]> {
  return query(`select id, owner is not null as held from longhaul.threads where id ${FAMILY} order by id = $1 desc`, [
    thread,
  ]);
}
