import { readFile, stat } from "node:fs/promises";
import { MAX_FILE_BYTES } from "./snapshots.js";

/** Reads a file of bounded size. A pipe or a device, which could block for ever, is refused. */
export async function readRegularFile(absolute: string, name: string): Promise<Buffer> {
  const stats = await stat(absolute).catch(() => undefined);
  if (!stats) throw new Error(`${name} does not exist.`);
  if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? "a folder" : "not a regular file"}.`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`${name} is larger than ${MAX_FILE_BYTES / 1024 ** 2} MB.`);
  return readFile(absolute);
}
