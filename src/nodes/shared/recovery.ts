import { compareWithLedger } from "../../actions/branches.js";
import { finishedLandings } from "../../attempts/landing.js";
import { Stop } from "../../base/errors.js";
import { syncChanges } from "../../base/sync.js";
import { clip, listSome } from "../../base/text.js";
import { keepCopies } from "../../checkout/keep-copies.js";
import { inPlace, realFolder } from "../../checkout/location.js";
import { headOf } from "../../checkout/repository/survey.js";
import { linkRepository } from "../../checkout/site.js";
import { Workspace } from "../../checkout/workspace.js";
import { putBackProtected } from "../../checks/protected.js";
import { withOutsideReceipts } from "../../context/knowledge.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import { lastFolder } from "../../db/folders.js";
import { patternsOf } from "../../plan/plan.js";
import type { RunContext, Using } from "../../run/context.js";
import { undoUnsaved } from "../../run/files.js";
import { callPosition } from "../../run/turn.js";
import { runSetupCommand } from "../../sandbox/setup.js";
import type { State, Update } from "../../state.js";
import { beginDelivery } from "./delivery.js";
import { keepEditsSinceStop } from "./edits.js";
import { openChildsCopy } from "./item-copies.js";
import { otherBranch } from "./owners-changes.js";
import { endProcesses } from "./processes.js";
import { lookAtProtected, openShellIn } from "./shell.js";
import { warnOfWeakProtection } from "./warnings.js";

/**
 * Opens the workspace, once per run, and makes the disk and the state agree. Three things can have come between
 * them, and the folder's record tells which:
 *
 * - A call is in flight: a crash. The files go back to before the call.
 * - The record names another snapshot: a lost checkpoint, or time travel. The files go back to the state's.
 * - Only the disk differs: a person's edit. State takes it in, and the model is told.
 */
export async function openFiles(state: State, run: RunContext, { keepEdits = true } = {}): Promise<Update> {
  if (run.thread.parent) return openChildsCopy(state, run, run.thread.parent).then(() => ({}));
  const workspace = await Workspace.open(run.lease, state.job, run.services, run.record);
  const shell = await openShellIn(workspace, state, run);
  return run.folder.open(state.job, workspace, shell, () => reconcile(state, run, keepEdits));
}

/** After a replay to a checkpoint that waits, a person should decide with that checkpoint's files before them. */
export async function showFiles(state: State, run: RunContext): Promise<void> {
  if (run.folder.isOpen || !state.files) return;
  const { snapshot } = (await lastFolder(run.query, run.thread.id)) ?? {};
  if (!snapshot || snapshot === state.files.snapshot) return;
  await openFiles(state, run).catch((error) => {
    // The first node after the decision tries again, and stops with the reason.
    if (!(error instanceof Stop)) throw error;
  });
}

/** Brings an open workspace up to what the last superstep saved. */
export async function syncWorkspace({ job, plan, files }: State, { folder }: Using<"folder">): Promise<void> {
  if (!folder.isOpen) return;
  const { workspace } = folder.opened;
  workspace.guarded.set(patternsOf(job, plan));
  await lookAtProtected(workspace, files);
  if (files && !workspace.record.inFlight) await workspace.settle(files.snapshot);
}

/**
 * When a thread stops, ends the model's processes and puts the protected files back. Otherwise the owner would find them
 * changed, and a new thread would take them for its baseline.
 */
export async function protectAtStop(state: State, run: RunContext): Promise<Update> {
  const { status, window } = state;
  if (status === "running" || status === "complete" || !state.files || !run.folder.isOpen) return {};
  let update: Update = {};
  try {
    update = { ...(await endProcesses(state, run)) };
    const { files, setback } = await putBackProtected(run, update.files ?? state.files);
    return setback ? { files, window: await appendNote(run, window, notes.protectedPutBack(setback.cause)) } : update;
  } catch (error) {
    // What stopped the thread, such as a full disk, may stop this too. The next verification does it then.
    if (error instanceof Stop) return update;
    throw error;
  }
}

async function reconcile(state: State, run: RunContext, keepEdits: boolean): Promise<Update> {
  const { workspace } = run;
  if (!state.files) {
    const { snapshot, owners } = await firstSnapshot(run);
    await warnOfWeakProtection(state, run);
    await noteOrigin(run);
    return {
      files: {
        snapshot,
        baseline: snapshot,
        verified: snapshot,
        ...(owners && { synced: { tree: owners, landings: (await finishedLandings(run)).length } }),
      },
      delivery: await beginDelivery(run, snapshot),
    };
  }
  const { snapshot, baseline, verified } = state.files;
  await workspace.resumeFrom(snapshot, [baseline, verified]);
  if (inPlace(state.job)) await assertOnItsBranch(run);
  if (keepEdits || !(workspace.record.ready || inPlace(state.job))) await undoUnsaved({ snapshot }, run);
  else await workspace.restore(snapshot, { cause: "checkpoint", keep: [] });
  if (!workspace.record.ready) await borrow(run, state.files.synced?.tree);
  await lookAtProtected(workspace, state.files);

  const present = await workspace.take();
  const fresh = !workspace.record.ready;
  if (fresh) {
    // The snapshot was restored into a new folder. It already holds what `setup` did to its files, so of this `setup`
    // only the ignored products are kept.
    await runSetup(run);
    await workspace.restore(present, { keep: [] });
    await workspace.markReady(snapshot);
  }
  await copyAndWarn(run, { fresh });
  return keepEditsSinceStop(state, run, present);
}

/** Notes the commit that the work begins from, for `commit` to build on. */
async function noteOrigin(run: Using<"changeSettings" | "services" | "workspace">): Promise<void> {
  const { enclosing, original } = run.workspace.site;
  if (!enclosing || !original) return;
  const { commit, branch } = await headOf(enclosing, run.services.env);
  await run.changeSettings({ origin: { folder: original, commit: commit || null, branches: [branch] } });
}

/** Undoing a call on another branch than it was made on would mix the files of the two. */
async function assertOnItsBranch(run: RunContext): Promise<void> {
  const [branch, { origin }] = [await otherBranch(run), run.settings];
  if (branch === undefined || !origin) return;
  if (!run.workspace.record.inFlight) return run.changeSettings({ origin: { ...origin, branches: [branch] } });
  const earlier = origin.branches?.[0] || "the commit that it was on";
  throw new Stop(
    "blocked",
    `A call was cut off, and another branch is now checked out. Switch back to ${earlier}, and resume.`,
  );
}

/** Gives a checkout the owner's ignored and large files. */
async function borrow(run: RunContext, like: string | undefined): Promise<void> {
  const { workspace } = run;
  const { borrowed } = workspace.site.owners ?? {};
  if (!borrowed) return;
  run.showActivity("copying the folder");
  if (like) await workspace.fetch([like, ...(workspace.record.snapshot ? [workspace.record.snapshot] : [])]);
  await workspace.takeOwners(like);
  await borrowed.bringIn(run.signal);
  await linkRepository(workspace.site);
  if (borrowed.shared.length > 0) await run.record({ type: "shown_read_only", paths: listSome(borrowed.shared) });
  if (borrowed.leftOut.length > 0) await run.record({ type: "not_in_copy", paths: listSome(borrowed.leftOut) });
}

async function copyAndWarn(run: RunContext, { fresh }: { fresh: boolean }): Promise<void> {
  const notKept = await keepCopies(run.workspace.site, { sandboxed: run.shell.sandbox !== undefined, fresh });
  if (notKept.length > 0) await run.record({ type: "not_kept", paths: listSome(notKept, 20) });
}

/**
 * Makes the folder ready for a thread whose state has no snapshot yet.
 * @returns Its snapshot and, for a checkout, that of the owner's folder which it was made from.
 */
async function firstSnapshot(run: RunContext): Promise<{ snapshot: string; owners?: string }> {
  const { workspace, job } = run;
  const { first, snapshot } = workspace.record;
  const earlier = first ?? snapshot;
  let owners: string | undefined;
  if (job.workspace.path && !inPlace(job)) {
    await realFolder(job.workspace.path);
    await workspace.startOver();
    owners = await workspace.takeOwners();
    await workspace.restore(owners, { keep: [] });
    await borrow(run, owners);
    run.folder.isBehind = false;
  } else if (earlier) {
    await workspace.resumeFrom(earlier, []);
    await undoUnsaved({ snapshot: earlier }, run);
  }
  await lookAtProtected(workspace, null);
  if (!workspace.record.ready && job.setup !== undefined) {
    await workspace.commit();
    await keepCopies(workspace.site, { sandboxed: run.shell.sandbox !== undefined, fresh: true });
    await runSetup(run);
  }
  const ready = await workspace.take();
  await workspace.markReady(ready);
  await copyAndWarn(run, { fresh: true });
  return { snapshot: ready, owners };
}

async function runSetup(run: RunContext): Promise<void> {
  const { workspace, job } = run;
  if (job.setup === undefined) return;
  run.showActivity(`setup: ${job.setup}`);
  const before = await workspace.take();
  await workspace.begin(null);
  const problem = await runSetupCommand(run.shell, job.setup, run.signal);
  run.secrets.expire();
  if (!problem) {
    // `setup` is not run again, so a power cut must not take back what it installed.
    await syncChanges(workspace.folder, ["."]);
    await workspace.take();
    await workspace.site.owners?.borrowed.noteSetup();
    // It may have made files that the patterns cover.
    return workspace.guarded.lookAgain();
  }
  // The files are put back now, so that a person's fix for the cause is not mistaken for what a crash left behind.
  await workspace.restore(before, { cause: "failed_setup" });
  throw new Stop("failed", clip(run.redact(problem), 1600));
}

/**
 * Makes state agree with the action ledger, and tells the model what was done on branches that it has not seen.
 * @param parent For a fork: the thread whose later actions it must know of.
 */
export async function reconcileEffects(state: State, run: RunContext, parent?: string): Promise<Update> {
  const found = await compareWithLedger(run, state.effects, callPosition(state.turn), parent);
  if (!found) return {};
  const { effects, staying, undone } = found;
  return {
    effects,
    knowledge: withOutsideReceipts(state.knowledge, [...staying, ...undone]),
    ...(staying.length > 0 && { window: await appendNote(run, state.window, notes.alreadyDone(staying)) }),
  };
}
