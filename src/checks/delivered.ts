import { utimes } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { move, removeTree } from "../base/files.js";
import { Globs } from "../base/globs.js";
import { foldersAbove, statusIn } from "../base/paths.js";
import { clip, listSome } from "../base/text.js";
import type { Failure } from "../check-results/outcome.js";
import type { OwnersFolder } from "../checkout/aside/owners-folder.js";
import { areIdentical } from "../checkout/backups/last-copies.js";
import type { BuiltFolders } from "../checkout/built-folders.js";
import { isDependencyFolder, isManifest } from "../checkout/built-folders.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import { isBuilt } from "../checkout/unstored.js";
import { notes } from "../context/prompts/notes.js";
import { sections } from "../context/prompts/shared.js";
import type { Job } from "../job/schema.js";
import { shellOf } from "../job/shell.js";
import { finalChecks, type Plan, trustedPatterns } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import type { Files } from "../run/files.js";
import { runSetupCommand } from "../sandbox/setup.js";
import { type BranchLimits, fitToBranch, removeEmptyFolders } from "./branch-limits.js";
import type { Checking } from "./record.js";

/* Checks must pass on what is delivered, so anything else is removed from the checkout before the final checks. */

export interface Settled {
  files: Files;
  dependencies?: Checking["dependencies"];
  /** What the model must be told. */
  note?: string;
  failure?: Failure;
}

export async function changedManifests({ checkout }: Using<"checkout">, { baseline, snapshot }: Files) {
  return pathsOf(await checkout.trees.diff(baseline, snapshot)).filter(isManifest);
}

/** The build output that lands anyway: trusted files, and built folders in which a deciding check names a file. */
export function wantedOutput({ checkout }: Using<"checkout">, job: Job, plan: Plan): string[] {
  const own = plan.milestones.flatMap(({ author, checks }) => (author === "owner" ? checks : []));
  const above = [...own, ...finalChecks(job, plan).checks].flatMap(({ file }) => (file ? foldersAbove(file) : []));
  const built = above.filter((folder) => !isDependencyFolder(folder) && isBuilt(join(checkout.folder, folder)));
  return [...new Set([...trustedPatterns(job, plan), ...built])];
}

/** The files in built folders that the owner lets the work change, and that it has changed. */
export async function trustedChanges({ folder, built }: HeldCheckout, trust: string[]): Promise<string[]> {
  if (!built || trust.length === 0) return [];
  const changedFolders = new Set(await built.changedBuilt());
  const changed: string[] = [];
  for (const path of await new Globs(trust).list(folder)) {
    if (!foldersAbove(path).some((above) => changedFolders.has(above)) || !statusIn(folder)(path)) continue;
    const isSame = statusIn(built.source)(path) && (await areIdentical(join(built.source, path), join(folder, path)));
    if (!isSame) changed.push(path);
  }
  return changed;
}

/** Saves the installed packages before a call. For work in place with protected files, they are part of the checks. */
export async function savePackages(run: Using<"checkout" | "job" | "record" | "showActivity" | "signal">) {
  const { savedPackages, protection } = run.checkout;
  if (!savedPackages || protection.isEmpty || savedPackages.isSaved) return;
  run.showActivity("noting the installed packages");
  // With a network and no `setup` to reinstall them, the model's packages must stay, so no copy is needed.
  const wantsCopy = !shellOf(run.job).network || run.job.setup !== undefined;
  if (!(await savedPackages.save(wantsCopy, run.signal))) await run.record({ type: "dependencies_not_kept" });
}

/** Deleting an ignored file or installed packages is not delivered, so no check may rest on it. */
export async function bringBackDeleted(run: RunContext, files: Files): Promise<Settled> {
  const { isTouched, storage } = run.checkout;
  const missing = (isTouched && (await storage.owners?.borrowed.bringBackMissing(run.signal))) || [];
  if (missing.length === 0) return { files };
  await run.record({ type: "deleted_put_back", paths: listSome(missing) });
  const visible = missing.filter((path) => !run.checkout.protection.hides(path));
  return { files, note: visible.length > 0 ? notes.deletedPutBack(visible) : undefined };
}

/** @param trust The patterns of built files that count, and are delivered. */
export async function keepOnlyWhatIsDelivered(
  run: RunContext,
  start: Files,
  { trust, branch }: { trust: string[]; branch?: BranchLimits },
): Promise<Settled> {
  const { checkout } = run;
  const { owners } = checkout.storage;
  if (!checkout.isTouched) return { files: start };
  const repositories = owners ? await removeRepositories(run, owners) : [];
  const { files, leftOut } =
    owners && branch ? await fitToBranch(run, owners, start, branch) : { files: start, leftOut: [] };
  const emptyFolders = owners && branch ? await removeEmptyFolders(run, owners) : [];
  if (owners) await ageCompiledFiles(checkout, owners);
  await checkout.shell.session.close();
  await checkout.shell.caches?.dropUnpacked();
  const { note, ...settled } = await resetBuilt(run, checkout.built, files, { trust, setup: run.job.setup });
  if (!settled.failure) checkout.isTouched = false;
  const told = [
    repositories.length > 0 && notes.repositoriesRemoved(repositories),
    leftOut.length > 0 && notes.notOnBranch(leftOut),
    emptyFolders.length > 0 && notes.emptyFoldersRemoved(emptyFolders),
  ];
  return { ...settled, note: sections(...told, note) };
}

/** A repository that the model has made could run its code in the owner's next git command, so it never lands. */
async function removeRepositories(run: RunContext, { borrowed }: OwnersFolder): Promise<string[]> {
  const paths = (await borrowed.repositories()).filter((path) => !borrowed.isBySetup(path));
  if (paths.length === 0) return [];
  await run.record({ type: "repositories_removed", paths: listSome(paths) });
  for (const path of paths) await removeTree(join(run.checkout.folder, path));
  run.folder.passes.clear();
  return paths;
}

/** Backdates the work's compiled files so that make rebuilds them. Make trusts any file newer than its sources. */
async function ageCompiledFiles({ folder }: HeldCheckout, { borrowed }: OwnersFolder): Promise<void> {
  const statusOf = statusIn(folder);
  if (!["Makefile", "makefile", "GNUmakefile"].some(statusOf)) return;
  const isCompiled = (path: string) => /\.(o|a|so|class)$/.test(path) || (Number(statusOf(path)?.mode) & 0o100) !== 0;
  for (const path of (await borrowed.results()).filter((each) => statusOf(each)?.isFile() && isCompiled(each)))
    await utimes(join(folder, path), 1, 1);
}

/**
 * Resets installed packages and build output to the owner's.
 * @param setup The command that then rebuilds its part.
 */
export async function resetBuilt(
  run: RunContext,
  built: BuiltFolders | undefined,
  files: Files,
  { trust, setup }: { trust: string[]; setup?: string },
): Promise<Settled> {
  const { checkout, job } = run;
  const { shell } = checkout;
  const changed = (await built?.changedBuilt()) ?? [];
  if (!built || changed.length === 0) return { files };
  // If `setup` will not reinstall them, packages that were installed for a changed manifest must stay.
  const mayInstall = setup === undefined && (shellOf(job).network || !shell.sandbox);
  const hasInstalled = mayInstall && (await changedManifests(run, files)).length > 0;
  const left = changed.filter((path) => (hasInstalled && holdsPackages(path)) || !built.canPutBack(path));
  const reset = changed.filter((path) => !left.includes(path));
  const settled: Settled = { files, ...(left.length > 0 && { dependencies: { paths: listSome(left), fate: "left" } }) };
  if (reset.length === 0) return settled;

  run.showActivity("putting back installed packages and build output");
  await shell.session.close();
  run.folder.passes.clear();
  const trusted = await trustedChanges(checkout, trust);
  const parked = (path: string) => join(checkout.storage.backups.dir, "trusted", path);
  for (const path of trusted) await move(join(checkout.folder, path), parked(path));
  const needsSetup = setup !== undefined && reset.some((path) => built.isBySetup(path) || holdsPackages(path));
  for (const path of reset) await built.copyBuilt(path, run.signal);

  await checkout.begin(null);
  const problem = needsSetup ? await runSetupCommand(shell, setup, run.signal) : undefined;
  // Keep only the ignored files that `setup` produced, and drop what file tools wrote in the folders that were reset.
  const isReset = (path: string) =>
    foldersAbove(path).some((folder) => reset.includes(folder)) && !trusted.includes(path);
  const snapshot = await checkout.withFilesOf(files.snapshot, await checkout.take(), isReset);
  await checkout.restore(snapshot, { keep: [] });
  if (needsSetup && !problem) await built.noteSetup();
  for (const path of trusted) await move(parked(path), join(checkout.folder, path));

  await run.record({ type: "built_reset", paths: listSome(reset), folder: checkout.savedPackages?.replaced });
  const packages = reset.filter(holdsPackages);
  const fate = packages.some((path) => built.isBySetup(path)) ? "rebuilt" : "undone";
  if (packages.length > 0) settled.dependencies = { paths: listSome(packages), fate };
  if (problem)
    settled.failure = { cause: "the job's setup fails on these files.", evidence: clip(run.redact(problem), 3000) };
  return { ...settled, files: { ...files, snapshot }, note: notes.builtReset(reset) };
}

/** An absolute path is an environment outside the workspace. */
const holdsPackages = (path: string) => isAbsolute(path) || isDependencyFolder(path);
