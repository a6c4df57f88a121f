import { rm } from "node:fs/promises";
import { join } from "node:path";
import { clearPlace, move, removeTree } from "../../base/files.js";
import type { Repository } from "../repository/owners-git.js";
import type { Trees } from "../snapshots/trees.js";
import { pathsOf } from "../snapshots/trees.js";
import { type CommittedPart, changesBeforeWork, committedParts, filesOfParts } from "./owners-changes.js";

/**
 * Checks out a commit into a copy of the owner's folder, as the owner's git would. Ignored files are left as they are,
 * and so is a submodule whose repository lacks the commit that it should be at.
 * @param snapshot A snapshot of the copy's current files.
 * @param isLeft Picks more files to leave as they are.
 */
export async function checkOutCommit(
  repository: Repository,
  commit: string,
  { folder, trees, snapshot }: { folder: string; trees: Trees; snapshot: string },
  isLeft = (_path: string) => false,
): Promise<void> {
  const parts = await committedParts(repository, commit);
  const all = await changesBeforeWork(repository, filesOfParts(parts), trees, snapshot, folder);
  const unreadable = parts.filter(({ place, files }) => place !== "" && files.size === 0);
  const changes = all.filter(({ path }) => !isLeft(path) && !unreadable.some(({ place }) => path.startsWith(place)));
  for (const { path } of changes.filter(({ status }) => status === "added"))
    await rm(join(folder, path), { force: true });

  const wanted = new Set(pathsOf(changes.filter(({ status }) => status !== "added")));
  const index = join(trees.git.dir, `start.index-${process.pid}`);
  await writeParts(parts, (path) => wanted.has(path), folder, index);
}

/**
 * Writes some of a commit's files into a folder.
 * @param index A path of Longhaul's own, used for a temporary index and as the prefix of other temporary files.
 */
export async function writeParts(
  parts: CommittedPart[],
  isWanted: (path: string) => boolean,
  folder: string,
  index: string,
): Promise<void> {
  for (const part of parts) {
    const paths = [...part.files.keys()].filter((path) => isWanted(part.place + path));
    if (paths.length > 0) await writeFiles(part, paths, folder, index);
  }
}

async function writeFiles(
  { repository, commit, place }: CommittedPart,
  paths: string[],
  folder: string,
  index: string,
) {
  const git = repository.git.with({ env: { GIT_INDEX_FILE: index }, config: { "core.sparseCheckout": "false" } });
  await git.run(["read-tree", commit]);
  // Git puts the prefix before paths from the repository's top, so it cannot export straight into the copy.
  const exported = `${index}.files`;
  const input = paths.map((path) => `${repository.prefix}${path}\0`).join("");
  await git.run(["checkout-index", "--force", `--prefix=${exported}/`, "-z", "--stdin"], input);
  for (const path of paths) {
    const target = place + path;
    // An ignored link may stand where the commit has a folder, and may lead out of the copy.
    await clearPlace(folder, target);
    await move(join(exported, repository.prefix, path), join(folder, target));
  }
  await removeTree(exported);
  await rm(index);
}
