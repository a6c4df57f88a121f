import { lstatSync } from "node:fs";
import { join } from "node:path";
import { statusIn } from "../../base/paths.js";
import type { Site } from "../site.js";
import { exportFiles } from "../snapshots/export.js";
import type { Git } from "../snapshots/git.js";
import { type Change, pathsOf } from "../snapshots/trees.js";
import type { Edit } from "./staging.js";

/** The edits that make these changes. Their files are written from the snapshot into `folder`. */
export async function exportChanges(
  git: Git,
  changes: Change[],
  folder: string,
  ignored: Set<string>,
): Promise<Edit[]> {
  await exportFiles(git, changes, folder);
  return changes.map(({ path, status }) =>
    status === "deleted" ? { path } : { path, source: join(folder, path), ignored: ignored.has(path) },
  );
}

const written = (changes: Change[]) => changes.filter(({ status }) => status !== "deleted");

/** The edits that a commit of a copy's changes is made of. Large files, which no snapshot holds, come from the copy. */
export async function changedFilesOf(site: Site, changes: Change[], folder: string): Promise<Edit[]> {
  const { git, coverage } = site.snapshots;
  const ignored = new Set(await coverage.ignoredAmong(pathsOf(written(changes))));
  const edits = new Map((await exportChanges(git, changes, folder, ignored)).map((edit) => [edit.path, edit]));
  const statusOf = statusIn(site.folder);
  for (const path of site.original ? changedLargeFiles(site, site.original) : []) {
    if (site.snapshots.isWithheld(path)) continue;
    edits.set(path, statusOf(path) ? { path, source: join(site.folder, path) } : { path });
  }
  return [...edits.values()];
}

/** The large files that the copy has and the owner's folder has not, or not so, and those that the copy has lost. */
function changedLargeFiles({ folder, snapshots, copies }: Site, original: string): string[] {
  const [inCopy, inOriginal] = [statusIn(folder), statusIn(original)];
  const differs = (path: string) => {
    const [ours, theirs] = [lstatSync(join(folder, path)), inOriginal(path)];
    // A copy's time is kept only to the millisecond.
    return ours.size !== theirs?.size || Math.abs(ours.mtimeMs - theirs.mtimeMs) > 1;
  };
  return [...snapshots.unstorable.filter(inCopy).filter(differs), ...copies.watched.filter((path) => !inCopy(path))];
}
