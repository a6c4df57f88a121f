import { readFile, stat } from "node:fs/promises";

/** The largest file that is read, edited, checked or snapshotted. */
export const MAX_FILE_BYTES = 32 * 1024 * 1024;

/** Reads a file of bounded size. A pipe or a device, which could block for ever, is refused. */
export async function readRegularFile(absolute: string, name: string): Promise<Buffer> {
  const stats = await stat(absolute).catch(() => undefined);
  if (!stats) throw new Error(`${name} does not exist.`);
  if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? "a folder" : "not a regular file"}.`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`${name} is larger than ${MAX_FILE_BYTES / 1024 ** 2} MB.`);
  return readFile(absolute);
}
