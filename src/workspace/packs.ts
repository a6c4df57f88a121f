import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Lease } from "../db/lease.js";
import { assertSucceeded, type Git } from "./git.js";

const PART_BYTES = 4 * 1024 * 1024;

/** Copies to Postgres the objects of `tree` that `stored`, a tree that is already there, lacks. */
export function storePack(lease: Lease, git: Git, tree: string, stored: string | null): Promise<void> {
  return writePack(lease, git, stored ? [tree, `^${stored}`] : [tree], "--window=0");
}

/** Replaces all the packs of a thread's family by one that holds just these trees. None of them may be running. */
export async function repack(lease: Lease, git: Git, trees: string[]): Promise<void> {
  const family = "thread_id in (select longhaul.family($1))";
  // Listed first: a fork that is made meanwhile stores packs of its own.
  const old = await lease.db.query<{ pack: string }>(`select distinct pack from longhaul.packs where ${family}`, [
    lease.thread,
  ]);
  await ensureTrees(lease, git, trees);
  await writePack(lease, git, trees, "--window=10");
  await lease.query(
    `delete from longhaul.packs where ${family} and pack = any($3) and (select longhaul.fence($1, $2))`,
    [old.map(({ pack }) => pack)],
  );
}

async function writePack(lease: Lease, git: Git, revisions: string[], effort: string): Promise<void> {
  const pack = randomUUID();
  const input = revisions.map((revision) => `${revision}\n`).join("");
  const packing = git.spawn(["pack-objects", "--revs", "--stdout", "--quiet", effort], { input });
  let part = 0;
  let chunks: Uint8Array[] = [];
  let bytes = 0;
  const flush = async (last: boolean) => {
    await lease.query(
      `insert into longhaul.packs (thread_id, pack, part, last, bytes)
       select $1, $3, $4, $5, $6 where longhaul.fence($1, $2) on conflict do nothing`,
      [pack, part++, last, Buffer.concat(chunks)],
    );
    chunks = [];
    bytes = 0;
  };
  for await (const chunk of packing.stdout) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes >= PART_BYTES) await flush(false);
  }
  assertSucceeded(await packing);
  await flush(true);
}

/** Refills a git directory that lacks these trees. A pack whose last part never arrived is not one that state refers to. */
export async function ensureTrees({ db, thread }: Pick<Lease, "db" | "thread">, git: Git, trees: string[]) {
  const found = await git.run(["cat-file", "--batch-check"], { input: `${trees.join("\n")}\n` });
  // A refill that was cut off may have left a tree without its files.
  const mark = join(git.dir, "refilling");
  if (!found.includes("missing") && !existsSync(mark)) return;
  await writeFile(mark, "");
  const packs = await db.query<{ owner: string; pack: string; part: number }>(
    "select thread_id as owner, pack, part from longhaul.packs where thread_id in (select longhaul.family($1)) and last",
    [thread],
  );
  for (const { owner, pack, part: lastPart } of packs) {
    const parts: Buffer[] = [];
    for (let part = 0; part <= lastPart; part++) {
      const rows = await db.query<{ bytes: Buffer }>(
        "select bytes from longhaul.packs where thread_id = $1 and pack = $2 and part = $3",
        [owner, pack, part],
      );
      parts.push(...rows.map(({ bytes }) => bytes));
    }
    await git.run(["unpack-objects", "-q"], { input: Buffer.concat(parts) });
  }
  await rm(mark, { force: true });
}
