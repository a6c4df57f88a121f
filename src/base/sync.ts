import { execFile } from "node:child_process";
import { closeSync, constants, fsyncSync, lstatSync, openSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { codeOf } from "./errors.js";

/* A write is in memory at first, where a power cut loses it. These functions return once it is on the disk. */

/** With at least this many files, syncing their whole file system is faster than syncing each of them. */
const MANY_FILES = 200;

/** These errors mean that the path is gone or unreadable, or that its file system cannot sync that kind of file. */
const NOTHING_TO_SYNC = /^(ENOENT|ENOTDIR|ELOOP|ENXIO|EACCES|EPERM|EINVAL|ENOTSUP|EROFS)$/;

/** Syncs the content of one file, or the names in one folder. */
export function syncPath(path: string): void {
  let descriptor: number | undefined;
  try {
    // Opening a named pipe would otherwise wait for a writer.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    fsyncSync(descriptor);
  } catch (error) {
    if (!NOTHING_TO_SYNC.test(codeOf(error) ?? "")) throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/**
 * Syncs what was written, renamed or deleted at these paths. A folder stands for all that is in it.
 * @param paths Relative to `root`.
 */
export async function syncChanges(root: string, paths: readonly string[]): Promise<void> {
  const due = new Set<string>();
  for (const path of pathsToSync(root, paths)) {
    if (due.has(path)) continue;
    due.add(path);
    if (due.size === MANY_FILES && (await syncFileSystem(root))) return;
  }
  for (const path of due) syncPath(path);
}

function* pathsToSync(root: string, paths: readonly string[]): Generator<string> {
  for (const path of paths) {
    yield* filesAndFolders(join(root, path));
    for (let below = path; below !== dirname(below); below = dirname(below)) yield join(root, dirname(below));
  }
}

function* filesAndFolders(path: string): Generator<string> {
  try {
    const stats = lstatSync(path);
    if (stats.isFile() || stats.isDirectory()) yield path;
    if (stats.isDirectory()) for (const name of readdirSync(path)) yield* filesAndFolders(join(path, name));
  } catch (error) {
    if (!NOTHING_TO_SYNC.test(codeOf(error) ?? "")) throw error;
  }
}

/** Syncs a whole file system with `sync -f`, as Node has no API for it. Returns false if that is missing or fails. */
function syncFileSystem(path: string): Promise<boolean> {
  return promisify(execFile)("sync", ["-f", path]).then(
    () => true,
    () => false,
  );
}
