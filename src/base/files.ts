import { constants, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";

/** A reader, or a process that comes after a crash, finds either the old text or the new one. */
export function replaceFile(path: string, text: string): void {
  writeFileSync(`${path}.${process.pid}`, text);
  renameSync(`${path}.${process.pid}`, path);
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
