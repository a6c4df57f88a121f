import { Stop } from "../../base/errors.js";
import { clip } from "../../base/text.js";
import { ItemCopy } from "../../checkout/items/copy.js";
import { Workspace } from "../../checkout/workspace.js";
import { claimCopy, type FolderRecord } from "../../db/folders.js";
import type { RunContext } from "../../run/context.js";
import type { RunFolder } from "../../run/folder.js";
import { runSetupCommand } from "../../sandbox/setup.js";
import type { State } from "../../state.js";
import { filesOf } from "./current.js";
import { lookAtProtected, openShellIn } from "./shell.js";

/* Nobody edits an item's copy, and none outlives its run. So opening one only fills it, whatever came before. */

export async function openChildsCopy(state: State, run: RunContext, parent: string): Promise<void> {
  const copy = await ItemCopy.take(run.services.home, parent, run.lease);
  const files = filesOf(state);
  await openCopy(state, run, run.folder, copy, await claimCopy(run.lease, copy.folder), async (workspace) => {
    await workspace.fetch([files.baseline, files.verified, files.snapshot]);
    await copy.fill(workspace.site, files.snapshot, run.signal);
    if (!copy.loan && !copy.isSetUp && state.job.setup !== undefined) {
      await setUp(run, copy, state.job.setup);
      await copy.fill(workspace.site, files.snapshot, run.signal);
    }
    await lookAtProtected(workspace, files);
    await workspace.markReady(files.snapshot);
  });
}

/** The context for running checks on a snapshot, in a copy of the parent's own. */
export async function inMergeCopy(state: State, run: RunContext, snapshot: string): Promise<RunContext> {
  const folder = run.children.mergeFolder;
  if (!folder.isOpen) {
    const copy = await ItemCopy.take(run.services.home, run.thread.id, run.lease);
    // The parent has said all that there is to say of its sandbox, and the copy must have the same.
    const settings = {
      ...run.settings,
      copy: { rules: [], sandboxed: run.shell.sandbox !== undefined, anywhere: false },
    };
    await openCopy(
      state,
      { ...run, settings, record: async () => {} },
      folder,
      copy,
      run.workspace.record,
      async () => {},
    );
  }
  const { workspace, shell } = folder.opened;
  await workspace.site.item?.fill(workspace.site, snapshot, run.signal);
  await lookAtProtected(workspace, filesOf(state));
  return { ...run, folder, workspace, shell };
}

async function openCopy(
  state: State,
  run: RunContext,
  folder: RunFolder,
  copy: ItemCopy,
  record: FolderRecord,
  fill: (workspace: Workspace) => Promise<void>,
): Promise<void> {
  const rules = run.settings.copy?.rules ?? [];
  const workspace = await Workspace.inCopy(run.lease, copy, rules, run.record, record);
  await folder.open(state.job, workspace, await openShellIn(workspace, state, run), () => fill(workspace));
}

/** On another machine than the parent's, the packages are installed once for each copy. */
async function setUp(run: RunContext, copy: ItemCopy, command: string): Promise<void> {
  const problem = await runSetupCommand(run.shell, command, run.signal);
  if (problem) throw new Stop("failed", clip(run.redact(problem), 1600));
  await copy.keep((await run.workspace.site.snapshots.coverage.ignored()).map((path) => path.replace(/\/$/, "")));
}
