import { readFileSync, statSync } from "node:fs";

/** The largest file that is read, edited, checked or snapshotted. */
export const MAX_FILE_BYTES = 32 * 1024 * 1024;

/**
 * Reads a file of bounded size. A pipe or a device, which could block for ever, is refused.
 * The read is synchronous, because a source file takes less time to read than to hand to the thread pool.
 */
export function readRegularFile(absolute: string, name: string): Buffer {
  const stats = statSync(absolute, { throwIfNoEntry: false });
  if (!stats) throw new Error(`${name} does not exist.`);
  if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? "a folder" : "not a regular file"}.`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`${name} is larger than ${MAX_FILE_BYTES / 1024 ** 2} MB.`);
  return readFileSync(absolute);
}

/** A file's text, without a BOM and with plain line ends. */
export const readText = (absolute: string, name = absolute): string =>
  new TextDecoder().decode(readRegularFile(absolute, name)).replaceAll("\r\n", "\n");
