import { Stop } from "../../base/errors.js";
import { shellWord } from "../../base/text.js";
import { ownersPrograms } from "../../checkout/protection.js";
import { surroundingsOf } from "../../checkout/site.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { whyTooWide } from "../../checkout/too-wide.js";
import type { Workspace } from "../../checkout/workspace.js";
import { shellOf } from "../../job/schema.js";
import { patternsOf } from "../../plan/plan.js";
import type { Using } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { whySandboxIsNeeded } from "../../sandbox/missing-sandbox.js";
import { openShell, type Shell } from "../../sandbox/shell.js";
import type { State } from "../../state.js";

/** Puts the job's protection in force in a folder, and opens its shell there. */
export async function openShellIn(
  workspace: Workspace,
  state: State,
  run: Using<"changeSettings" | "record" | "secrets" | "services" | "settings" | "thread">,
): Promise<Shell> {
  const { home, env } = run.services;
  const tooWide = whyTooWide(state.job.workspace.path, env);
  if (tooWide) throw new Stop("failed", `The workspace ${tooWide}.`);
  // A copy may have secrets of its own: from `setup`, or from a snapshot on a machine that lacks the owner's folder.
  if (workspace.folder !== workspace.site.original) run.secrets.include(workspace.folder);
  workspace.guarded.set(patternsOf(state.job, state.plan));
  const written = shellOf(state.job);
  // A dry run has no network, because it cannot hold back what a command does there.
  const config = { ...written, network: !run.settings.dryRun && written.network };
  const shell = await openShell(config, workspace.folder, home, env, {
    readOnly: ownersPrograms(state.job, workspace.site.original ?? workspace.folder),
    around: {
      ...surroundingsOf(workspace.site, workspace.protection.hidesAny),
      shared: () => workspace.site.shared().filter((path) => !workspace.protection.hides(path)),
    },
    cacheOf: workspace.site.item?.cacheOf,
    masks: () => workspace.guarded.masks,
  });
  if (shell.problem && run.settings.copy?.sandboxed) {
    throw new Stop("failed", `The job requires a sandbox, and ${shell.problem}.`);
  }
  const handle = shellWord(run.thread.parent ?? run.thread.name ?? run.thread.id);
  const refusal = whySandboxIsNeeded(
    state.job,
    shell,
    env,
    `run this and then resume: longhaul amend ${handle} --no-sandbox`,
  );
  if (refusal) throw new Stop("failed", refusal);
  if (workspace.protection.hidesAny && !shell.sandbox) {
    throw new Stop("failed", `The job hides files, which takes a sandbox, and ${shell.problem ?? "it is turned off"}.`);
  }
  if (workspace.site.owners) workspace.site.owners.borrowed.isShownInPlace = shell.sandbox === "bubblewrap";
  if (!shell.sandbox && !run.settings.withoutSandbox)
    await run.changeSettings({ withoutSandbox: shell.problem ?? "the job turned it off" });
  if (shell.problem) await run.record({ type: "no_sandbox", problem: shell.problem });
  if (!shell.sandbox && Array.isArray(config.network)) await run.record({ type: "hosts_not_enforced" });
  return shell;
}

export function lookAtProtected({ guarded, trees }: Workspace, files: Files | null): Promise<void> {
  return guarded.lookAtDisk(async () => (files ? pathsOf(await trees.diff(files.baseline, files.snapshot)) : []));
}
