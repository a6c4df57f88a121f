import { createHash } from "node:crypto";
import { createReadStream, lstatSync, readlinkSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { statusAt } from "../../base/looking.js";
import { statusIn } from "../../base/paths.js";
import type { Backups } from "./backups.js";

export interface Copy {
  /** The file's path in the workspace. */
  path: string;
  /** Where the copy is. */
  copy: string;
  /** This is the last copy of its content, as the workspace does not hold the same file. */
  last: boolean;
}

/** All of a thread's backups. */
export async function listCopies(backups: Backups): Promise<Copy[]> {
  const exists = ({ copy }: { copy: string }) => statusAt(copy) !== undefined;
  const statusOf = statusIn(backups.folder);
  const { history } = backups;
  const lost = history
    .all()
    .flatMap((backup) => backup.files.map(({ path }) => ({ path, copy: history.copyOf(backup, path) })));
  const found: Copy[] = [];
  for (const { path, copy } of lost.filter(exists)) {
    found.push({ path, copy, last: !statusOf(path) || !(await areSame(copy, join(backups.folder, path))) });
  }
  // A current copy that differs from its file is an older version that a person has replaced.
  const inBackup = new Set(found.map(({ path }) => path));
  const present = backups.watched.map((path) => {
    const copy = backups.presentCopyOf(path);
    return { path, copy, last: !statusOf(path) && !(inBackup.has(path) && isShared(copy)) };
  });
  return [...found, ...present.filter(exists)];
}

/** Whether a backup is hard-linked to this current copy. A folder is never a hard link, but its files are. */
function isShared(copy: string): boolean {
  return (statusAt(copy)?.nlink ?? 0) > 1;
}

/** Deletes the copies that the workspace makes redundant, and returns the others. */
export async function clearSpareCopies(backups: Backups): Promise<Copy[]> {
  const all = await listCopies(backups);
  for (const { copy } of all.filter(({ last }) => !last)) await rm(copy, { recursive: true, force: true });
  return all.filter(({ last }) => last);
}

/** Compares two paths by content. Folders always match: only repositories are copied, and they keep changing. */
export async function areSame(one: string, other: string): Promise<boolean> {
  const [a, b] = [lstatSync(one), lstatSync(other)];
  if (a.isDirectory() || b.isDirectory()) return a.isDirectory() && b.isDirectory();
  if (a.isSymbolicLink() && b.isSymbolicLink()) return readlinkSync(one) === readlinkSync(other);
  return a.isFile() && b.isFile() && a.size === b.size && (await digestOf(one)) === (await digestOf(other));
}

/** Like `areSame`, but two files must also have the same permissions. */
export async function areIdentical(one: string, other: string): Promise<boolean> {
  const [a, b] = [lstatSync(one), lstatSync(other)];
  return (!a.isFile() || a.mode === b.mode) && areSame(one, other);
}

async function digestOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  return hash.digest("hex");
}
