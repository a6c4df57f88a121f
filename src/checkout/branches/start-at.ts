import { lstatSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { move, removeTree } from "../../base/files.js";
import { foldersAbove } from "../../base/paths.js";
import type { Repository } from "../repository/owners-git.js";
import type { Trees } from "../snapshots/trees.js";
import { pathsOf } from "../snapshots/trees.js";
import { changesBeforeWork, committedFiles, nestedAround } from "./owners-changes.js";

/**
 * Checks out a commit into a copy of the owner's folder, as the owner's git would. Ignored files and nested
 * repositories are left as they are.
 * @param snapshot A snapshot of the copy's current files.
 * @param isLeft Picks more files to leave as they are.
 */
export async function checkOutCommit(
  repository: Repository,
  commit: string,
  { folder, trees, snapshot }: { folder: string; trees: Trees; snapshot: string },
  isLeft = (_path: string) => false,
): Promise<void> {
  const committed = await committedFiles(repository, commit);
  const all = await changesBeforeWork(repository, committed, trees, snapshot, folder);
  const nested = nestedAround(repository, pathsOf(all));
  const changes = all.filter(
    ({ path }) => !isLeft(path) && !foldersAbove(path).some((above) => nested.includes(above)),
  );
  for (const { path } of changes.filter(({ status }) => status === "added"))
    await rm(join(folder, path), { force: true });

  const index = join(trees.git.dir, `start.index-${process.pid}`);
  const git = repository.git.with({ env: { GIT_INDEX_FILE: index }, config: { "core.sparseCheckout": "false" } });
  const wanted = pathsOf(changes.filter(({ status }) => status !== "added"));
  const paths = wanted.map((path) => `${repository.prefix}${path}\0`);
  await git.run(["read-tree", commit]);
  // Git puts the prefix before paths from the repository's top, so it cannot export straight into the copy.
  const exported = `${index}.files`;
  await git.run(["checkout-index", "--force", `--prefix=${exported}/`, "-z", "--stdin"], paths.join(""));
  for (const path of wanted) {
    // An ignored link may stand where the commit has a folder, and may lead out of the copy.
    const link = foldersAbove(path).find((above) =>
      lstatSync(join(folder, above), { throwIfNoEntry: false })?.isSymbolicLink(),
    );
    await removeTree(join(folder, link ?? path));
    await move(join(exported, repository.prefix, path), join(folder, path));
  }
  await removeTree(exported);
  await rm(index);
}
