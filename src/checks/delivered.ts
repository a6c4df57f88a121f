import { join } from "node:path";
import { copyExactly, move, removeTree } from "../base/files.js";
import { Globs } from "../base/globs.js";
import { foldersAbove, statusIn } from "../base/paths.js";
import { clip, listSome } from "../base/text.js";
import type { Setback } from "../check-results/outcome.js";
import type { OwnersFolder } from "../checkout/aside/owners-folder.js";
import { isBuilt } from "../checkout/aside/unstored.js";
import { isDependencyFolder } from "../checkout/built-folders.js";
import { areSame } from "../checkout/copies/last-copies.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import { notes } from "../context/prompts/notes.js";
import { sections } from "../context/prompts/shared.js";
import { type Job, shellOf } from "../job/schema.js";
import { finalChecks, type Plan, trustedPatterns } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import type { Files } from "../run/files.js";
import { runSetupCommand } from "../sandbox/setup.js";
import type { Checking } from "./record.js";

/* A pass must hold on what is delivered. So before the final checks, a checkout loses whatever will not be. */

/** Files that say which packages to install. */
const MANIFEST =
  /(^|\/)(package(-lock)?\.json|(yarn|uv|poetry|bun)\.lock|pnpm-lock\.yaml|pyproject\.toml|requirements[^/]*\.txt)$/;

export interface Settled {
  files: Files;
  dependencies?: Checking["dependencies"];
  /** What the model must be told. */
  note?: string;
  setback?: Setback;
}

export async function changedManifests({ workspace }: Using<"workspace">, { baseline, snapshot }: Files) {
  return pathsOf(await workspace.trees.diff(baseline, snapshot)).filter((path) => MANIFEST.test(path));
}

/** What lands although it is build output: what is trusted, and a folder in which a deciding check names a file. */
export function wantedOutput({ workspace }: Using<"workspace">, job: Job, plan: Plan): string[] {
  const own = plan.milestones.flatMap(({ author, checks }) => (author === "owner" ? checks : []));
  const above = [...own, ...finalChecks(job, plan).checks].flatMap(({ file }) => (file ? foldersAbove(file) : []));
  const built = above.filter((folder) => !isDependencyFolder(folder) && isBuilt(join(workspace.folder, folder)));
  return [...new Set([...trustedPatterns(job, plan), ...built])];
}

/** The files in built folders that the owner lets the work change, and that it has changed. */
export async function trustedChanges({ workspace }: Using<"workspace">, trust: string[]): Promise<string[]> {
  const { owners } = workspace.site;
  if (!owners || trust.length === 0) return [];
  const built = new Set(await owners.borrowed.changedBuilt());
  const inFolder = statusIn(owners.path);
  const changed: string[] = [];
  for (const path of await new Globs(trust).list(workspace.folder)) {
    if (!foldersAbove(path).some((folder) => built.has(folder)) || !statusIn(workspace.folder)(path)) continue;
    if (!inFolder(path) || !(await areSame(join(owners.path, path), join(workspace.folder, path)))) changed.push(path);
  }
  return changed;
}

export async function keepOnlyWhatIsDelivered(
  run: RunContext,
  owners: OwnersFolder,
  start: Files,
  { trust, asBranch }: { trust: string[]; asBranch: boolean },
): Promise<Settled> {
  if (!owners.borrowed.isTouched) return { files: start };
  // A repository that the model has made could run its code in the owner's next git command, so it never lands.
  if (statusIn(run.workspace.folder)(".git/HEAD")) await removeTree(join(run.workspace.folder, ".git"));
  const { files, leftOut } = asBranch ? await withoutIgnored(run, owners, start) : { files: start, leftOut: [] };
  const { reset, ...settled } = await resetBuilt(run, owners, files, trust);
  if (!settled.setback) owners.borrowed.isTouched = false;
  const note = sections(leftOut.length > 0 && notes.notOnBranch(leftOut), reset.length > 0 && notes.builtReset(reset));
  return { ...settled, note };
}

/** Takes the work's changes to ignored files out of the checkout, and keeps them for the owner. */
async function withoutIgnored(run: RunContext, owners: OwnersFolder, files: Files) {
  const { workspace } = run;
  const { coverage } = workspace.site.snapshots;
  const statusOf = statusIn(workspace.folder);
  const added = (await workspace.trees.diff(files.snapshot, files.baseline)).filter(
    ({ status }) => status === "deleted",
  );
  const results = (await owners.borrowed.results()).filter((path) => !statusOf(path)?.isDirectory());
  const leftOut = await coverage.ignoredAmong([...pathsOf(added), ...results]);
  if (leftOut.length === 0) return { files, leftOut };
  await run.record({ type: "ignored_not_on_branch", paths: listSome(leftOut, 20), folder: owners.replaced });
  for (const path of leftOut) await copyExactly(join(workspace.folder, path), join(owners.replaced, path));
  const snapshot = await workspace.overlay(
    files.snapshot,
    added.filter(({ path }) => leftOut.includes(path)),
  );
  await workspace.restore(snapshot);
  await owners.borrowed.putBack(leftOut);
  return { files: { ...files, snapshot }, leftOut };
}

/** Installed packages and build output become the owner's again, and `setup` makes anew what it had made. */
async function resetBuilt(run: RunContext, owners: OwnersFolder, files: Files, trust: string[]) {
  const { workspace, job } = run;
  const { borrowed } = owners;
  const changed = await borrowed.changedBuilt();
  // With no `setup` to repeat it, an install for a changed manifest has to stand.
  const mayInstall = job.setup === undefined && (shellOf(job).network || !run.shell.sandbox);
  const hasInstalled = mayInstall && (await changedManifests(run, files)).length > 0;
  const left = changed.filter((path) => hasInstalled && isDependencyFolder(path));
  const reset = changed.filter((path) => !left.includes(path));
  const settled: Settled & { reset: string[] } = { files, reset };
  if (left.length > 0) settled.dependencies = { paths: listSome(left), fate: "left" };
  if (reset.length === 0) return settled;

  run.showActivity("putting back installed packages and build output");
  await run.shell.session.close();
  const trusted = await trustedChanges(run, trust);
  const parked = (path: string) => join(workspace.site.copies.dir, "trusted", path);
  for (const path of trusted) await move(join(workspace.folder, path), parked(path));
  const needsSetup =
    job.setup !== undefined && reset.some((path) => borrowed.isBySetup(path) || isDependencyFolder(path));
  for (const path of reset) await borrowed.copyBuilt(path, run.signal);
  await workspace.begin(null);
  const problem = needsSetup ? await runSetupCommand(run.shell, job.setup ?? "", run.signal) : undefined;
  // Of all that `setup` did only the ignored products are kept, and what a file tool wrote in those folders is gone.
  const isInReset = ({ path }: { path: string }) => foldersAbove(path).some((folder) => reset.includes(folder));
  const gone = (await workspace.trees.diff(files.snapshot, await workspace.take())).filter(isInReset);
  const isTrusted = ({ path }: { path: string }) => trusted.includes(path);
  const snapshot = await workspace.overlay(
    files.snapshot,
    gone.filter((change) => !isTrusted(change)),
  );
  await workspace.restore(snapshot, { keep: [] });
  if (needsSetup && !problem) await borrowed.noteSetup();
  for (const path of trusted) await move(parked(path), join(workspace.folder, path));

  await run.record({ type: "built_reset", paths: listSome(reset) });
  const packages = reset.filter(isDependencyFolder);
  const fate = packages.some((path) => borrowed.isBySetup(path)) ? "rebuilt" : "undone";
  if (packages.length > 0) settled.dependencies = { paths: listSome(packages), fate };
  if (problem)
    settled.setback = { cause: "the job's setup fails on these files.", evidence: clip(run.redact(problem), 3000) };
  return { ...settled, files: { ...files, snapshot } };
}
