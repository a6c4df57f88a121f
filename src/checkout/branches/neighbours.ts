import { mkdir } from "node:fs/promises";
import { removeTree } from "../../base/files.js";
import { isByProduct } from "../../base/globs.js";
import { foldersAbove, statusIn } from "../../base/paths.js";
import type { StandIns } from "../../sandbox/stand-ins.js";
import { isDependencyFolder } from "../built-folders.js";
import { commitAtHead } from "../repository/commits.js";
import type { Repository } from "../repository/owners-git.js";
import { type CommittedPart, committedParts } from "./owners-changes.js";
import { writeParts } from "./start-at.js";

/*
 * Commands in a sub-folder can read the rest of the owner's repository as it is now. To check a commit by itself,
 * the files there that differ from the commit are shown as the commit has them.
 */

export interface Neighbours {
  top: string;
  /** The commit's files, from the top of the repository. */
  parts: CommittedPart[];
  /** The files and folders outside the workspace that differ from the commit. */
  changed: string[];
}

/** Returns undefined if nothing outside the workspace differs from the commit. */
export async function changedNeighbours({ git, prefix }: Repository, commit: string): Promise<Neighbours | undefined> {
  if (!prefix) return undefined;
  const parts = await committedParts({ git, prefix: "" }, commit);
  const changed = new Set<string>();
  for (const part of parts.filter(({ place, files }) => files.size > 0 && !place.startsWith(prefix)))
    for (const path of await changesSince(part))
      if (!path.startsWith(prefix) && !isByProduct(path) && !isDependencyFolder(path))
        changed.add(path.replace(/\/$/, ""));
  return changed.size > 0 ? { top: git.folder, parts, changed: [...changed] } : undefined;
}

async function changesSince({ repository: { git }, commit, place }: CommittedPart): Promise<string[]> {
  const options = ["--no-renames", "--ignore-submodules=all", "-z"];
  // `git diff` would write to the owner's index.
  const uncommitted = await git.records(["status", "--porcelain", "--untracked-files=normal", ...options]);
  const head = (await commitAtHead(git)) || commit;
  const committed = await git.records(["diff-tree", "-r", "--name-only", ...options, commit, head]);
  return [...uncommitted.map((record) => record.slice("XY ".length)), ...committed].map((path) => place + path);
}

/** Writes the commit's versions of the changed files into a folder of Longhaul's own, for the sandbox to show. */
export async function standInsFor({ top, parts, changed }: Neighbours, source: string): Promise<StandIns> {
  const statusOf = statusIn(top);
  // A folder that the owner has deleted is brought back as a whole.
  const gone = (path: string) => foldersAbove(path).find((above) => !statusOf(above)?.isDirectory());
  const replaced = new Set(changed.map((path) => gone(path) ?? path));
  const isInReplaced = (path: string) => foldersAbove(path).some((above) => replaced.has(above));
  await removeTree(source);
  await mkdir(source);
  await writeParts(parts, (path) => replaced.has(path) || isInReplaced(path), source, `${source}.index`);
  return { top, source, paths: [...replaced].filter((path) => !isInReplaced(path)) };
}
