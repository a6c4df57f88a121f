import type { Stats } from "node:fs";
import { basename, join } from "node:path";
import { namesAt } from "../../base/looking.js";
import { statusIn } from "../../base/paths.js";
import { isBuiltFolder } from "../built-folders.js";

/* Which of the files that snapshots leave out get a backup. */

export const MAX_COPY_BYTES = 1024 ** 3;
/** The number of files is limited because each one is checked for changes around every tool call. */
export const MAX_COPY_FILES = 5000;

export interface Candidate {
  path: string;
  bytes: number;
}

export const isRepository = (path: string): boolean => basename(path) === ".git";

/**
 * Lists the files in and under these entries. A `.git` counts as one file, as a partial copy of it would be useless. A
 * folder with too many files also counts as one file, of infinite size.
 */
export function candidatesAmong(folder: string, entries: readonly string[]): Candidate[] {
  const statusOf = statusIn(folder);
  const namesIn = (path: string) => namesAt(join(folder, path));
  const bytesOf = (path: string, stats: Stats | undefined): number => {
    if (!stats?.isDirectory()) return stats?.size ?? 0;
    return namesIn(path).reduce((sum, name) => sum + bytesOf(`${path}/${name}`, statusOf(`${path}/${name}`)), 0);
  };
  const collect = (path: string, found: Candidate[]): void => {
    const stats = statusOf(path);
    if (!stats || found.length > MAX_COPY_FILES) return;
    const names = stats.isDirectory() && !isRepository(path) ? namesIn(path) : [];
    if (isBuiltFolder(path, stats, names) || basename(path) === ".DS_Store") return;
    if (isRepository(path) || stats.isFile() || stats.isSymbolicLink())
      found.push({ path, bytes: bytesOf(path, stats) });
    for (const name of names) collect(`${path}/${name}`, found);
  };
  return entries.flatMap((entry) => {
    const path = entry.replace(/\/$/, "");
    const found: Candidate[] = [];
    collect(path, found);
    return found.length > MAX_COPY_FILES ? [{ path, bytes: Number.POSITIVE_INFINITY }] : found;
  });
}

/** Chooses the files to copy. It prefers shallow files if there are too many, and small ones if space is short. */
export function thoseThatFit(candidates: Candidate[], room: { bytes: number; files: number }): Set<string> {
  const depth = ({ path }: Candidate) => path.split("/").length;
  const nearest = candidates.toSorted((a, b) => depth(a) - depth(b)).slice(0, Math.max(0, room.files));
  const chosen = new Set<string>();
  let left = room.bytes;
  for (const { path, bytes } of nearest.sort((a, b) => a.bytes - b.bytes)) {
    left -= bytes;
    if (left < 0) break;
    chosen.add(path);
  }
  return chosen;
}
