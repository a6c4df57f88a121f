import { statusIn } from "../base/paths.js";
import type { Snapshots } from "./snapshots/snapshots.js";

/* Listing and searching see the files that a snapshot would hold, and also those that are too large for one. */

export async function listFiles(snapshots: Snapshots): Promise<string[]> {
  const [{ files }, touched, added] = await Promise.all([
    snapshots.contents(),
    snapshots.touched(),
    snapshots.newFiles(),
  ]);
  const statusOf = statusIn(snapshots.git.folder);
  const gone = new Set(touched.filter((path) => statusOf(path)?.isDirectory() ?? true));
  return [...[...files].filter((path) => !gone.has(path)), ...added].sort();
}
