import { Globs } from "../base/globs.js";
import { foldersAbove, statusIn } from "../base/paths.js";
import { clip, listSome } from "../base/text.js";
import type { Setback } from "../check-results/outcome.js";
import { isDependencyFolder } from "../checkout/built-folders.js";
import { clearWay } from "../checkout/copies/undo-losses.js";
import { shellOf } from "../job/schema.js";
import type { RunContext } from "../run/context.js";
import type { Files } from "../run/files.js";
import { runSetupCommand } from "../sandbox/setup.js";
import { changedManifests, type Settled } from "./delivered.js";

/* Where files are protected, installed packages are part of the checks, and so are not the model's to edit. */

/** To be called before each call of the model's. Only the first does anything. */
export async function watchDependencies(run: RunContext): Promise<void> {
  const { dependencies, protection } = run.workspace;
  // What an item does to the packages in its copy never reaches the folder that is checked, and a checkout has the
  // owner's packages to go back to.
  if (protection.isEmpty || dependencies.isWatched || run.workspace.site.item || run.workspace.site.owners) return;
  run.showActivity("noting the installed packages");
  if (!(await dependencies.watch(!shellOf(run.job).network, run.signal)))
    await run.record({ type: "dependencies_not_kept" });
}

/** Before the final checks: rebuilds or undoes what the model changed in dependency folders, where that can be done. */
export async function settleDependencies(run: RunContext, files: Files, trust: string[]): Promise<Settled> {
  const { workspace, job } = run;
  const { dependencies } = workspace;
  const trusted = new Globs(trust);
  const { paths: all, undoable } = await dependencies.changes();
  const changed = all.filter(
    (path) => !trusted.covers(path) && !trust.some((pattern) => pattern.startsWith(`${path}/`)),
  );
  if (changed.length === 0) return { files };
  const paths = listSome(changed);
  // A rebuild would take the trusted changes with it.
  const canRebuild = job.setup !== undefined && changed.length === all.length;
  const canUndo = undoable && !(await mayHaveInstalled(run, files));
  if (!canRebuild && !canUndo) return { files, dependencies: { paths, fate: "left" } };

  await workspace.begin(null);
  const rebuilt = canRebuild ? await rebuild(run, changed) : false;
  if (rebuilt !== true && canUndo) {
    await clearWay(workspace.site.copies, changed, run.record);
    await dependencies.putBack(changed);
  }
  // Of all that `setup` did, only the ignored products are kept. What a file tool made among the packages is gone too.
  const gone = (await workspace.trees.diff(files.snapshot, await workspace.take())).filter(({ path }) =>
    packagesAround(path),
  );
  const settled = { ...files, snapshot: await workspace.overlay(files.snapshot, gone) };
  await workspace.restore(settled.snapshot);
  if (typeof rebuilt === "object") return { files: settled, setback: rebuilt };
  if (!rebuilt && !canUndo) return { files: settled, dependencies: { paths, fate: "left" } };

  const fate = rebuilt ? "rebuilt" : "undone";
  await run.record({ type: "dependencies_reset", paths, fate });
  const how = rebuilt ? "the folder was built anew by the job's setup" : "that was undone";
  const note = `You changed installed packages: ${paths}. The checks may not rest on that, so ${how} before they ran. Make the change in the project's own files.`;
  return { files: settled, dependencies: { paths, fate }, note };
}

const packagesAround = (path: string) => [...foldersAbove(path), path].find(isDependencyFolder);

/** Without a sandbox, commands have the network whatever the job says. A changed manifest then shows an install. */
async function mayHaveInstalled(run: RunContext, files: Files): Promise<boolean> {
  return Boolean(shellOf(run.job).network) || (!run.shell.sandbox && (await changedManifests(run, files)).length > 0);
}

/**
 * Runs `setup` without the changed folders, as an installer would not notice a patched file.
 * @returns False if `setup` does not make them. They are then as they were, and so they are after a setback.
 */
async function rebuild(run: RunContext, changed: string[]): Promise<boolean | Setback> {
  const { folder, dependencies } = run.workspace;
  const folders = [...new Set(changed.flatMap((path) => packagesAround(path) ?? []))].filter(statusIn(folder));
  await dependencies.moveAside(folders);
  let outcome: boolean | Setback = false;
  try {
    run.showActivity(`setup: ${run.job.setup}`);
    const problem = await runSetupCommand(run.shell, run.job.setup ?? "", run.signal);
    outcome = problem
      ? { cause: "the job's setup fails on these files.", evidence: clip(run.redact(problem), 3000) }
      : folders.every(statusIn(folder));
  } finally {
    await (outcome === true ? dependencies.forget() : dependencies.moveBack());
  }
  return outcome;
}
