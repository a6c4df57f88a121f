import { rm } from "node:fs/promises";
import { join } from "node:path";
import { statusIn } from "../paths.js";
import { changedLargeFiles } from "../private-copy.js";
import type { Site } from "../site.js";
import { type Change, indexInfo, pathsOf } from "../snapshots/trees.js";
import type { Edit } from "./staging.js";

/**
 * The edits that a commit of these changes is made of. Their files are written from the snapshot into `folder`. Large
 * files, which no snapshot holds, are taken from the workspace.
 */
export async function changedFilesOf(site: Site, changes: Change[], folder: string): Promise<Edit[]> {
  const { git, coverage } = site.snapshots;
  const written = changes.filter(({ status }) => status !== "deleted");
  await rm(folder, { recursive: true, force: true });
  await git.emptyScratch();
  await git.run(["update-index", "-z", "--index-info"], { scratch: true, input: indexInfo(written) });
  await git.run(["checkout-index", "--all", `--prefix=${folder}/`], { scratch: true });

  const ignored = new Set(await coverage.ignoredAmong(pathsOf(written)));
  const edits = new Map<string, Edit>();
  for (const { path, status } of changes) {
    edits.set(path, status === "deleted" ? { path } : { path, source: join(folder, path), ignored: ignored.has(path) });
  }
  const statusOf = statusIn(site.folder);
  for (const path of site.original ? changedLargeFiles(site, site.original) : []) {
    edits.set(path, statusOf(path) ? { path, source: join(site.folder, path) } : { path });
  }
  return [...edits.values()];
}
