import { constants, existsSync, readFileSync, renameSync, type WriteFileOptions, writeFileSync } from "node:fs";
import { cp, mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import { fileAbove, statusIn } from "./paths.js";
import { syncChanges, syncPath } from "./sync.js";

/** Replaces a file atomically. A reader finds the old text or the new, even after a crash or a power cut. */
export function replaceFile(path: string, text: string, options?: WriteFileOptions): void {
  writeFileSync(`${path}.${process.pid}`, text, options);
  syncPath(`${path}.${process.pid}`);
  renameSync(`${path}.${process.pid}`, path);
  syncPath(dirname(path));
}

export const writeJsonFile = (path: string, value: unknown): void => replaceFile(path, JSON.stringify(value));

/** Reads a file that `writeJsonFile` wrote. Undefined if there is none. */
export function readJsonFile<T>(path: string): T | undefined {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
}

/**
 * Copies a file, a link or a folder with its modes and times. Where the file system can, the copy takes no room.
 * @param filter Returns false for what is not to be copied.
 */
export function copyExactly(from: string, to: string, filter?: (from: string, to: string) => Promise<boolean>) {
  const mode = constants.COPYFILE_FICLONE;
  return cp(from, to, { recursive: true, preserveTimestamps: true, verbatimSymlinks: true, mode, filter });
}

/** Moves a file or a folder, even across file systems. A complete copy exists at every moment. */
export async function move(from: string, to: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  await rename(from, to).catch(async () => {
    await copyExactly(from, `${to}.moving`);
    await rename(`${to}.moving`, to);
    await syncChanges(dirname(to), [basename(to)]);
    await rm(from, { recursive: true });
  });
}

/** Like `copyExactly`, but uses `cp`, which is several times as fast on a large tree. False if incomplete. */
export async function copyFast(from: string[], to: string, signal?: AbortSignal): Promise<boolean> {
  const PATHS_PER_COMMAND = 500;
  let whole = true;
  for (let start = 0; start < from.length; start += PATHS_PER_COMMAND) {
    const paths = from.slice(start, start + PATHS_PER_COMMAND);
    const { failed } = await execa("cp", ["-a", ...paths, to], { cancelSignal: signal, reject: false, detached: true });
    signal?.throwIfAborted();
    whole &&= !failed;
  }
  return whole;
}

/** Removes a folder even if commands have left read-only folders in it, as Go's module cache does. */
export async function removeTree(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true });
  await remove().catch(() => execa("chmod", ["-R", "u+rwX", path], { reject: false }).then(remove));
}

/** Removes what is at this path of a folder, or the file or link that stands in the way. No link is followed. */
export async function clearPlace(folder: string, path: string): Promise<void> {
  const statusOf = statusIn(folder);
  const obstacle = fileAbove(statusOf, path) ?? path;
  if (statusOf(obstacle)) await removeTree(join(folder, obstacle));
}

/**
 * Like `removeTree`, but uses `rm`, which is several times as fast on a large tree. `rm` goes on if this process is
 * killed, so the path must be one that nothing will use again.
 */
export async function removeFast(path: string): Promise<void> {
  await execa("rm", ["-rf", path], { reject: false });
  await removeTree(path);
}

/** The clock that sets file timestamps may lag this far behind `Date.now()`. */
export const CLOCK_LAG_MS = 20;
