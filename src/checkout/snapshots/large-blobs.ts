import { statSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { readJsonFile, writeJsonFile } from "../../base/files.js";
import type { Git } from "./git.js";

/*
 * Git writes each version of a file whole. The versions of large files are moved into a pack, where each takes only the
 * room of its difference from another. The pack is written anew for each version, until it is full.
 */

const LARGE_BYTES = 256 * 1024;
const FULL_AT_BLOBS = 50;
const FULL_AT_BYTES = 128 * 1024 ** 2;

interface OpenPack {
  name: string;
  blobs: string[];
}

const loosePath = (git: Git, blob: string) => join(git.dir, "objects", blob.slice(0, 2), blob.slice(2));

/** Returns the size of a blob's loose object if that exceeds `LARGE_BYTES`, and otherwise zero. */
export function largeLooseBytes(git: Git, blob: string): number {
  const bytes = statSync(loosePath(git, blob), { throwIfNoEntry: false })?.size ?? 0;
  return bytes > LARGE_BYTES ? bytes : 0;
}

export async function listLargeLoose(git: Git): Promise<string[]> {
  const paths = await readdir(join(git.dir, "objects"), { recursive: true });
  const blobs = paths.filter((path) => /^[\da-f]{2}\/[\da-f]{38}$/.test(path)).map((path) => path.replace("/", ""));
  return blobs.filter((blob) => largeLooseBytes(git, blob) > 0);
}

export async function packLarge(git: Git, blobs: string[]): Promise<void> {
  if (blobs.length === 0) return;
  const base = join(git.dir, "objects", "pack", "large");
  const record = join(git.dir, "objects", "open-pack.json");
  const open = readJsonFile<OpenPack>(record);
  const all = [...new Set([...(open?.blobs ?? []), ...blobs])];
  const name = (
    await git.run(["pack-objects", "--quiet", "--window=4", base], { input: `${all.join("\n")}\n` })
  ).trim();

  const full = all.length >= FULL_AT_BLOBS || statSync(`${base}-${name}.pack`).size > FULL_AT_BYTES;
  if (full) await rm(record, { force: true });
  else writeJsonFile(record, { name, blobs: all } satisfies OpenPack);
  if (open && open.name !== name) {
    for (const ending of ["idx", "pack", "rev"]) await rm(`${base}-${open.name}.${ending}`, { force: true });
  }
  for (const blob of blobs) await rm(loosePath(git, blob), { force: true });
}
