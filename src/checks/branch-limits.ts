import { mkdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { copyExactly } from "../base/files.js";
import { Globs } from "../base/globs.js";
import { statusIn } from "../base/paths.js";
import { listSome } from "../base/text.js";
import type { OwnersFolder } from "../checkout/aside/owners-folder.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import type { Job } from "../job/schema.js";
import { finalChecks, type Plan } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { Files } from "../run/files.js";

/** What a branch cannot carry, beside the files that git ignores. */
export interface BranchLimits {
  /** The folders of nested repositories that are not submodules. */
  otherRepositories: string[];
}

/** Takes the changes that a branch cannot carry out of the checkout, and keeps them for the owner. */
export async function fitToBranch(
  run: RunContext,
  owners: OwnersFolder,
  files: Files,
  { otherRepositories }: BranchLimits,
) {
  const { checkout } = run;
  const { coverage } = checkout.storage.snapshots;
  const statusOf = statusIn(checkout.folder);
  const isInOther = (path: string) => otherRepositories.some((folder) => `${path}/`.startsWith(`${folder}/`));
  const changes = await checkout.trees.diff(files.baseline, files.snapshot);
  const added = pathsOf(changes.filter(({ status }) => status === "added"));
  const results = (await owners.borrowed.results()).filter((path) => !statusOf(path)?.isDirectory());
  const borrowed = [...(await coverage.ignoredAmong([...added, ...results])), ...results.filter(isInOther)];
  const leftOut = new Set([...borrowed, ...pathsOf(changes).filter(isInOther)]);
  if (leftOut.size === 0) return { files, leftOut: [] };
  // A test report is the checks' own output, and nobody's work.
  const reports = new Globs(reportPatterns(run.job, run.plan));
  const work = [...leftOut].filter((path) => !reports.covers(path));
  // The recovery command needs this folder, even if the work has only deleted files.
  await mkdir(owners.replaced, { recursive: true, mode: 0o700 });
  for (const path of work.filter((each) => statusOf(each)?.isDirectory() === false))
    await copyExactly(join(checkout.folder, path), await owners.placeToKeep(path));
  if (work.length > 0)
    await run.record({ type: "ignored_not_on_branch", paths: listSome(work, 20), folder: owners.replaced });
  const snapshot = await checkout.withFilesOf(files.snapshot, files.baseline, (path) => leftOut.has(path));
  await checkout.restore(snapshot);
  run.folder.passes.clear();
  await owners.borrowed.putBack(borrowed);
  return { files: { ...files, snapshot }, leftOut: work };
}

const reportPatterns = (job: Job, plan: Plan): string[] =>
  [...plan.milestones.flatMap(({ checks }) => checks), ...finalChecks(job, plan).checks].flatMap(
    ({ junit }) => junit ?? [],
  );

/** Git has no empty folders. Removes those that the work has made, and returns the ones that git does not ignore. */
export async function removeEmptyFolders(
  { checkout, folder }: RunContext,
  { borrowed }: OwnersFolder,
): Promise<string[]> {
  const statusOf = statusIn(checkout.folder);
  const made = (await borrowed.results()).filter((path) => statusOf(path)?.isDirectory());
  const removed: string[] = [];
  for (const path of made.sort().reverse()) {
    const isKept = await rmdir(join(checkout.folder, path)).catch(() => "not empty");
    if (!isKept) removed.push(`${path}/`);
  }
  if (removed.length > 0) folder.passes.clear();
  const ignored = new Set(await checkout.storage.snapshots.coverage.ignoredAmong(removed));
  return removed.filter((path) => !ignored.has(path));
}
