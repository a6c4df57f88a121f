import { lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, relative } from "node:path";
import { statusIn } from "../../base/paths.js";
import type { Repository } from "../repository/owners-git.js";
import { exportFiles } from "../snapshots/export.js";
import type { Git } from "../snapshots/git.js";
import { type Change, pathsOf } from "../snapshots/trees.js";
import type { Storage } from "../storage.js";
import type { CommitRequest, Committed } from "./branch.js";
import { GitBranch } from "./branch.js";
import type { Edit } from "./staging.js";

/** The changes between two snapshots, and the store that holds their files. */
export interface Work {
  snapshots: Git;
  changes: Change[];
  /** The changed files that ignore rules cover. */
  ignored: Set<string>;
  /** The repositories that are nested in the workspace. */
  nested: string[];
  /** Changes to files that no snapshot holds. */
  large?: Edit[];
}

/**
 * Commits the work in the owner's repository without moving the branch. All paths are relative to the workspace.
 * @param scratch A path of Longhaul's own, used as the prefix of temporary files.
 */
export async function commitOnBranch(
  { git, prefix }: Repository,
  { branch, scratch }: { branch: string; scratch: string },
  { snapshots, changes, ignored, nested, large = [] }: Work,
  request: Omit<CommitRequest, "edits" | "nested">,
): Promise<Committed> {
  const exported = `${scratch}.export`;
  await exportFiles(snapshots, changes, exported);
  const stored = changes.map(({ path, status, mode, formerMode = mode }) =>
    status === "deleted"
      ? { path }
      : { path, source: join(exported, path), ignored: ignored.has(path), setsMode: mode !== formerMode },
  );
  const edits = new Map([...stored, ...large].map((edit) => [edit.path, { ...edit, path: prefix + edit.path }]));
  const { commit, leftOut } = await new GitBranch(git, branch, scratch).commit({
    ...request,
    edits: [...edits.values()],
    nested: nested.map((folder) => prefix + folder),
  });
  await rm(exported, { recursive: true, force: true });
  return { commit, leftOut: leftOut.map((path) => relative(prefix, path)) };
}

/** A checkout's changes. Large files, which no snapshot holds, come from the checkout itself. */
export async function workIn(storage: Storage, changes: Change[]): Promise<Work> {
  const { folder, original, snapshots } = storage;
  const written = pathsOf(changes.filter(({ status }) => status !== "deleted"));
  const large = (original ? changedLargeFiles(storage, original) : [])
    .filter((path) => !snapshots.isWithheld(path))
    .map((path) => (statusIn(folder)(path) ? { path, source: join(folder, path) } : { path }));
  const { git, coverage } = snapshots;
  return {
    snapshots: git,
    changes,
    large,
    ignored: new Set(await coverage.ignoredAmong(written)),
    nested: coverage.survey.nested,
  };
}

/** Returns the checkout's large files that are new or differ from the owner's, and those that it has deleted. */
function changedLargeFiles({ folder, snapshots, backups }: Storage, original: string): string[] {
  const [inCopy, inOriginal] = [statusIn(folder), statusIn(original)];
  const differs = (path: string) => {
    const [ours, theirs] = [lstatSync(join(folder, path)), inOriginal(path)];
    // A copy's time is kept only to the millisecond.
    return ours.size !== theirs?.size || Math.abs(ours.mtimeMs - theirs.mtimeMs) > 1;
  };
  return [...snapshots.unstorable.filter(inCopy).filter(differs), ...backups.watched.filter((path) => !inCopy(path))];
}
