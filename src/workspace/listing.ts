import { statusIn } from "./paths.js";
import { blobIdOf } from "./snapshots/notes.js";
import type { Snapshots } from "./snapshots/snapshots.js";
import { indexInfo } from "./snapshots/trees.js";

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

/** Fills the spare index with all these files, for `git grep`, which reads from the disk what an index names. */
export async function prepareSearch(snapshots: Snapshots): Promise<void> {
  const { git } = snapshots;
  const added = await snapshots.newFiles();
  await git.fillScratch();
  if (added.length === 0) return;
  const entries = added.map((path) => ({ mode: "100644", blob: blobIdOf(""), path }));
  await git.run(["update-index", "-z", "--index-info"], { scratch: true, input: indexInfo(entries) });
}
