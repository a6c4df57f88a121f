import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { appendFile, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Query } from "../../db/database.js";
import type { Lease } from "../../db/lease.js";
import { deletePacks, listPacks, readPackParts, type StoredPack, savePackPart } from "../../db/packs.js";
import type { Git } from "./git.js";
import { largeLooseBytes, listLargeLoose, packLarge } from "./large-blobs.js";
import type { Trees } from "./trees.js";

const PART_BYTES = 4 * 1024 * 1024;
const BATCH_BYTES = 4 * PART_BYTES;
/** Limits a batch's unpacked size. A small delta can expand to a large file, which takes space until repacked. */
const BATCH_EXPANDS_BY = 512 * 1024 * 1024;

/**
 * Copies to Postgres what `tree` has and `stored`, a tree that is already there, lacks. A changed file is sent as its
 * difference from the stored version.
 */
export async function storePack(lease: Lease, trees: Trees, tree: string, stored: string | null): Promise<void> {
  const { git } = trees;
  if (!stored) return writePack(lease, git, ["--revs", "--window=0"], [tree]);
  const objects = await trees.diffOfObjects(stored, tree);
  const known = new Set(objects.map(({ former }) => former));
  const fresh = objects.filter(({ status, blob }) => status !== "deleted" && !known.has(blob));
  const large = fresh.filter(({ status, blob }) => status === "changed" && largeLooseBytes(git, blob) > 0);
  const expandsBy = large.reduce((sum, { blob }) => sum + largeLooseBytes(git, blob), 0);
  // A minus marks a tree whose objects may serve as bases. An object's path tells git which of them to try.
  const lines = [`-${stored}`, `${tree} `, ...fresh.map(({ blob, path }) => `${blob} ${path.replaceAll("\n", " ")}`)];
  await writePack(lease, git, ["--window=10"], lines, { thin: true, expandsBy });
  await packLarge(
    git,
    large.flatMap(({ blob, former = blob }) => [former, blob]),
  );
}

/** Replaces all the packs of a thread's family by one that holds just these trees. None of them may be running. */
export async function repack(lease: Lease, git: Git, trees: string[]): Promise<void> {
  // The old packs are listed first, because a fork that is made meanwhile stores packs of its own.
  const old = await listPacks(lease.db.query, lease.thread);
  await ensureTrees(lease, git, trees);
  const expandsBy = old.reduce((sum, pack) => sum + pack.expandsBy, 0);
  await writePack(lease, git, ["--revs", "--window=10"], trees, { thin: false, expandsBy });
  await deletePacks(lease, old);
}

async function writePack(
  lease: Lease,
  git: Git,
  flags: string[],
  lines: string[],
  traits = { thin: false, expandsBy: 0 },
): Promise<void> {
  const pack = randomUUID();
  let part = 0;
  let chunks: Uint8Array[] = [];
  let bytes = 0;
  const flush = async (last: boolean) => {
    await savePackPart(lease, { ...traits, pack, part: part++, last, bytes: Buffer.concat(chunks) });
    chunks = [];
    bytes = 0;
  };
  const consume = async (chunk: Buffer) => {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes >= PART_BYTES) await flush(false);
  };
  await git.stream(["pack-objects", "--stdout", "--quiet", ...flags], consume, { input: `${lines.join("\n")}\n` });
  await flush(true);
}

/**
 * Refills a git directory that lacks these trees. A pack whose last part never arrived is not one that state refers to.
 */
export async function ensureTrees({ db, thread }: Pick<Lease, "db" | "thread">, git: Git, trees: string[]) {
  const found = await git.run(["cat-file", "--batch-check"], { input: `${trees.join("\n")}\n` });
  // A refill that was cut off may have left a tree without its files.
  const mark = join(git.dir, "refilling");
  if (!found.includes("missing") && !existsSync(mark)) return;
  await writeFile(mark, "");
  await fetchPacks(db.query, git, await listPacks(db.query, thread));
  await rm(mark, { force: true });
}

/** Unpacks the packs that have not been unpacked here before. The list of those is kept beside the objects. */
export async function fetchPacks(query: Query, git: Git, packs: (StoredPack & { whole: boolean })[]): Promise<void> {
  const list = join(git.dir, "objects", "fetched-packs");
  const fetched = new Set(existsSync(list) ? (await readFile(list, "utf8")).split("\n") : []);
  for (const batch of inBatches(packs.filter(({ whole, pack }) => whole && !fetched.has(pack)))) {
    await git.run(["unpack-objects", "-q"], { input: joinPacks(await readPacks(query, batch)) });
    if (batch.some(({ expandsBy }) => expandsBy > 0)) await packLarge(git, await listLargeLoose(git));
    await appendFile(list, batch.map(({ pack }) => `\n${pack}`).join(""));
  }
}

/**
 * A step stores a pack of its own, and most are tiny. Read one by one, they would cost a query and a git process each.
 */
function inBatches(packs: StoredPack[]): StoredPack[][] {
  const batches: StoredPack[][] = [];
  let room = 0;
  let roomOnDisk = 0;
  for (const pack of packs) {
    if (pack.bytes > room || pack.expandsBy > roomOnDisk) {
      batches.push([]);
      room = BATCH_BYTES;
      roomOnDisk = BATCH_EXPANDS_BY;
    }
    batches.at(-1)?.push(pack);
    room -= pack.bytes;
    roomOnDisk -= pack.expandsBy;
  }
  return batches;
}

/** Small packs come in one query, and a large one a few parts at a time. */
async function readPacks(query: Query, packs: StoredPack[]): Promise<Buffer[]> {
  const parts = new Map<string, Buffer[]>();
  const limit = packs.length + BATCH_BYTES / PART_BYTES;
  for (let offset = 0, more = true; more; offset += limit) {
    const rows = await readPackParts(query, packs, limit, offset);
    for (const { pack, bytes } of rows) parts.set(pack, [...(parts.get(pack) ?? []), bytes]);
    more = rows.length === limit;
  }
  return [...parts.values()].map((each) => Buffer.concat(each));
}

/** A pack is 12 bytes that end in its number of objects, then the objects, and then the SHA-1 of all that. */
function joinPacks(packs: Buffer[]): Buffer {
  const header = Buffer.from("PACK\0\0\0\x02\0\0\0\0", "latin1");
  header.writeUInt32BE(
    packs.reduce((count, pack) => count + pack.readUInt32BE(8), 0),
    8,
  );
  const body = Buffer.concat([header, ...packs.map((pack) => pack.subarray(12, -20))]);
  return Buffer.concat([body, createHash("sha1").update(body).digest()]);
}
