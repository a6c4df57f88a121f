import { chmod, rm, rmdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { foldersAbove, statusIn } from "../../base/paths.js";
import { syncChanges } from "../../base/sync.js";
import { nulTerminated } from "./git.js";
import { fileModeNote, folderModeNote, modeIn, subjectOf, usualMode } from "./notes.js";
import type { Snapshots } from "./snapshots.js";
import { type Change, indexInfo, pathsOf, withoutNotes } from "./trees.js";

export interface CheckoutRules {
  /** Whether a file may be deleted although the target's ignore rules cover it. */
  removable(path: string): boolean;
  /** Moves unsnapshotted files out of the way of these paths. Returns the paths that are still blocked. */
  clearWay(paths: string[]): Promise<string[]>;
}

/**
 * Makes changes to the disk, which must match the snapshot just taken, and then starts from `target`.
 * `git read-tree -u` would do this in one call, but it also overwrites or deletes files that `target` merely left out.
 */
export async function checkOut(snapshots: Snapshots, target: string, changes: Change[], rules: CheckoutRules) {
  snapshots.forget();
  const files = withoutNotes(changes);
  const isIgnoreFile = ({ path }: Change) => basename(path) === ".gitignore";
  const madeFirst = await apply(snapshots, files.filter(isIgnoreFile), rules);

  const rest = files.filter((change) => !isIgnoreFile(change));
  const toDelete = rest.filter(({ status, path }) => status === "deleted" && !rules.removable(path));
  const spared = new Set(await snapshots.coverage.ignoredAmong(pathsOf(toDelete)));
  const madeNext = await apply(
    snapshots,
    rest.filter(({ path }) => !spared.has(path)),
    rules,
  );
  await snapshots.startFrom(target);
  await setModes(snapshots, changes, [...madeFirst, ...madeNext]);
  // Git misses a `chmod` that comes within a second of this write.
  snapshots.recheckModes(pathsOf(files));
  await syncChanges(snapshots.git.folder, pathsOf(files));
}

/** Returns the folders that it made. */
async function apply({ git }: Snapshots, changes: Change[], rules: CheckoutRules): Promise<string[]> {
  for (const { path } of changes.filter(({ status }) => status === "deleted")) {
    await rm(join(git.folder, path), { force: true });
    for (const parent of foldersAbove(path).reverse()) {
      if (await rmdir(join(git.folder, parent)).catch(() => "not empty")) break;
    }
  }
  const blocked = new Set(await rules.clearWay(pathsOf(changes.filter(({ status }) => status === "added"))));
  const writes = changes.filter(({ status, path }) => status !== "deleted" && !blocked.has(path));
  if (writes.length === 0) return [];
  const statusOf = statusIn(git.folder);
  const made = [...new Set(pathsOf(writes).flatMap(foldersAbove))].filter((folder) => !statusOf(folder));
  await git.run(["update-index", "-z", "--index-info"], { input: indexInfo(writes) });
  await git.run(["checkout-index", "-z", "--force", "-u", "--stdin"], { input: nulTerminated(pathsOf(writes)) });
  return made;
}

/** Restores modes. An existing folder keeps its own, because git cannot see that change or tell who made it. */
async function setModes(snapshots: Snapshots, changes: Change[], madeFolders: string[]): Promise<void> {
  const { files, notes } = await snapshots.contents();
  const { folder } = snapshots.git;
  const statusOf = statusIn(folder);
  const set = async (path: string, note: string) => {
    const stats = statusOf(path);
    if (!stats || stats.isSymbolicLink()) return;
    const mode = modeIn(notes.get(note)) ?? usualMode((stats.mode & 0o100) !== 0);
    // The bits above the permissions, such as a folder's setgid, stay as they are.
    if ((stats.mode & 0o777) !== mode) await chmod(join(folder, path), (stats.mode & 0o7000) | mode);
  };
  for (const path of new Set(pathsOf(changes).flatMap((each) => subjectOf(each) ?? []))) {
    if (files.has(path)) await set(path, fileModeNote(path));
  }
  for (const path of madeFolders.reverse()) await set(path, folderModeNote(path));
}
