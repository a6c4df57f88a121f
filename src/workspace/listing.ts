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

/** Fills the spare index with these files, less the hidden ones, for `git grep`, which reads from the disk what an index names. */
export async function prepareSearch(snapshots: Snapshots, isHidden: (path: string) => boolean): Promise<void> {
  const { git } = snapshots;
  const added = await snapshots.newFiles();
  await git.fillScratch();
  const entry = (mode: string) => (path: string) => ({ mode, blob: blobIdOf(""), path });
  const hidden = [...(await snapshots.contents()).files, ...added].filter(isHidden);
  // Mode "0" removes an entry.
  const entries = [...added.map(entry("100644")), ...hidden.map(entry("0"))];
  if (entries.length === 0) return;
  await git.run(["update-index", "-z", "--index-info"], { scratch: true, input: indexInfo(entries) });
}
