import { Stop } from "../../base/errors.js";
import { syncChanges } from "../../base/sync.js";
import { clip, listSome } from "../../base/text.js";
import { checkOutCommit } from "../../checkout/branches/start-at.js";
import type { Checkout } from "../../checkout/checkout.js";
import { inPlace, realFolder } from "../../checkout/location.js";
import { repositoryAround } from "../../checkout/repository/owners-git.js";
import { headOf } from "../../checkout/repository/survey.js";
import type { ScratchStorage } from "../../checkout/scratch/scratch.js";
import { hasKept, keepInScratch } from "../../checkout/scratch/scratch.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { linkRepository } from "../../checkout/storage.js";
import { takeBackups } from "../../checkout/take-backups.js";
import { keepEditsSinceStop } from "../../executors/edits.js";
import type { RunContext, Using } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { noteChanges, undoUnsaved } from "../../run/files.js";
import { finishedStep } from "../../run/turn.js";
import { runSetupCommand } from "../../sandbox/setup.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { beginDelivery } from "../delivery/branch.js";
import { otherBranch } from "../delivery/catch-up.js";
import { finishedLandings } from "../delivery/landing.js";
import { warnOfWeakProtection } from "../warnings.js";

/* Gives a checkout that has just been opened the files that state names. */

/** Nobody edits an item's checkout, and it does not outlive its run. Opening it therefore needs no recovery. */
export async function fillForItem(state: State, run: RunContext): Promise<Update> {
  const { checkout, signal } = run;
  const storage = checkout.storage as ScratchStorage;
  const files = filesOf(state);
  await checkout.fetch([files.baseline, files.verified, files.snapshot]);
  await checkout.fill(files.snapshot, signal);
  // On another machine than the parent's, the packages are installed once for each checkout.
  if (!storage.scratch.sharing.objects && !hasKept(storage) && state.job.setup !== undefined) {
    const problem = await runSetupCommand(checkout.shell, state.job.setup, signal);
    if (problem) throw new Stop("failed", clip(run.redact(problem), 1600));
    keepInScratch(
      storage,
      (await storage.snapshots.coverage.ignored()).map((path) => path.replace(/\/$/, "")),
    );
    await checkout.fill(files.snapshot, signal);
  }
  await lookAtProtected(checkout, files);
  await checkout.markReady(files.snapshot);
  return {};
}

export function lookAtProtected({ guarded, trees }: Checkout, files: Files | null): Promise<void> {
  return guarded.lookAtDisk(async () => (files ? pathsOf(await trees.diff(files.baseline, files.snapshot)) : []));
}

export async function reconcile(state: State, run: RunContext, keepEdits: boolean): Promise<Update> {
  const { checkout } = run;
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
  await checkout.resumeFrom(snapshot, [baseline, verified]);
  if (inPlace(state.job)) await assertOnItsBranch(run);
  const { call, inFlight, ready } = checkout.record;
  if (keepEdits && inFlight && ready && call === finishedStep(state.window.head) && !inPlace(state.job)) {
    const files = { ...state.files, snapshot: await checkout.commit() };
    await noteChanges(run, snapshot, files.snapshot, { by: "process" });
    return { files, ...(await reconcile({ ...state, files }, run, keepEdits)) };
  }
  if (keepEdits || !(checkout.record.ready || inPlace(state.job))) await undoUnsaved({ snapshot }, run);
  else await checkout.restore(snapshot, { cause: "checkpoint", keep: [] });
  if (!checkout.record.ready) await borrow(run, state.files.synced?.tree);
  await lookAtProtected(checkout, state.files);

  const present = await checkout.take();
  const fresh = !checkout.record.ready;
  if (fresh) {
    // The snapshot was restored into a new folder, and already holds the first `setup`'s changes to its files. Only the
    // ignored files that this `setup` produces are kept.
    await runSetup(run);
    await checkout.restore(present, { keep: [] });
    await checkout.markReady(snapshot);
  }
  await copyAndWarn(run, { fresh });
  return keepEditsSinceStop(state, run, present);
}

/** Notes the commit that the work begins from, for `commit` to build on. */
async function noteOrigin(run: Using<"saveFindings" | "services" | "settings" | "checkout">): Promise<void> {
  const { enclosing, original } = run.checkout.storage;
  if (!enclosing || !original) return;
  const { commit, branch } = await headOf(enclosing, run.services.env);
  await run.saveFindings({
    origin: { folder: original, commit: run.settings.startAt ?? (commit || null), branches: [branch] },
  });
}

/** Stops if a call was cut off and the git branch has changed, as undoing the call would mix two branches' files. */
async function assertOnItsBranch(run: RunContext): Promise<void> {
  const [branch, { origin }] = [await otherBranch(run), run.settings];
  if (branch === undefined || !origin) return;
  if (!run.checkout.record.inFlight) return run.saveFindings({ origin: { ...origin, branches: [branch] } });
  const earlier = origin.branches?.[0] || "the commit that it was on";
  throw new Stop(
    "blocked",
    `A call was cut off, and another branch is now checked out. Switch back to ${earlier}, and resume.`,
  );
}

/** Gives a checkout the owner's ignored and large files. */
async function borrow(run: RunContext, like: string | undefined): Promise<void> {
  const { checkout } = run;
  const { borrowed } = checkout.storage.owners ?? {};
  if (!borrowed) return;
  run.showActivity("copying the folder");
  if (like) await checkout.fetch([like, ...(checkout.record.snapshot ? [checkout.record.snapshot] : [])]);
  await checkout.takeOwners(like);
  await borrowed.bringIn(run.signal);
  await linkRepository(checkout.storage);
  if (borrowed.shared.length > 0) await run.record({ type: "shown_read_only", paths: listSome(borrowed.shared) });
  if (borrowed.leftOut.length > 0) await run.record({ type: "not_in_copy", paths: listSome(borrowed.leftOut) });
}

async function copyAndWarn(run: RunContext, { fresh }: { fresh: boolean }): Promise<void> {
  const notKept = await takeBackups(run.checkout.storage, {
    sandboxed: run.checkout.shell.sandbox !== undefined,
    fresh,
  });
  if (notKept.length > 0) await run.record({ type: "not_kept", paths: listSome(notKept, 20) });
}

/**
 * Prepares the folder for a thread whose state has no snapshot yet.
 * @returns The folder's snapshot and, for a checkout, the snapshot of the owner's folder from which it was made.
 */
async function firstSnapshot(run: RunContext): Promise<{ snapshot: string; owners?: string }> {
  const { checkout, job } = run;
  const { first, snapshot } = checkout.record;
  const earlier = first ?? snapshot;
  let owners: string | undefined;
  if (job.workspace.path && !inPlace(job)) {
    await realFolder(job.workspace.path);
    await checkout.startOver();
    owners = await checkout.takeOwners();
    await checkout.restore(owners, { keep: [] });
    await borrow(run, owners);
    await startAtCommit(run, job.workspace.path, owners);
    run.folder.isBehind = false;
  } else if (earlier) {
    await checkout.resumeFrom(earlier, []);
    await undoUnsaved({ snapshot: earlier }, run);
  }
  await lookAtProtected(checkout, null);
  if (!checkout.record.ready && job.setup !== undefined) {
    await checkout.commit();
    await takeBackups(checkout.storage, { sandboxed: run.checkout.shell.sandbox !== undefined, fresh: true });
    await runSetup(run);
  }
  const ready = await checkout.take();
  await checkout.markReady(ready);
  await copyAndWarn(run, { fresh: true });
  return { snapshot: ready, owners };
}

async function startAtCommit({ settings, services, checkout }: RunContext, folder: string, snapshot: string) {
  if (!settings.startAt) return;
  const repository = await repositoryAround(folder, services.env);
  if (!repository) throw new Stop("failed", `${folder} is no longer in a git repository.`);
  await checkOutCommit(repository, settings.startAt, { folder: checkout.folder, trees: checkout.trees, snapshot });
}

async function runSetup(run: RunContext): Promise<void> {
  const { checkout, job } = run;
  if (job.setup === undefined) return;
  run.showActivity(`setup: ${job.setup}`);
  const before = await checkout.take();
  await checkout.begin(null);
  const problem = await runSetupCommand(run.checkout.shell, job.setup, run.signal);
  run.secrets.expire();
  if (!problem) {
    // `setup` is not run again, so sync what it installed to make that survive a power cut.
    await syncChanges(checkout.folder, ["."]);
    await checkout.take();
    await checkout.built?.noteSetup();
    // `setup` may have created files that the patterns cover.
    return checkout.guarded.lookAgain();
  }
  // Restore the files at once, so that a person's fix for the cause is not mistaken for the remains of a crash.
  await checkout.restore(before, { cause: "failed_setup" });
  throw new Stop("failed", clip(run.redact(problem), 1600));
}
