import { compareWithLedger } from "../../actions/branches.js";
import { finishedLandings } from "../../attempts/landing.js";
import { Stop } from "../../base/errors.js";
import { syncChanges } from "../../base/sync.js";
import { clip, listSome, shellWord } from "../../base/text.js";
import type { Checkout } from "../../checkout/checkout.js";
import type { Holder } from "../../checkout/held-checkout.js";
import { HeldCheckout } from "../../checkout/held-checkout.js";
import { keepCopies } from "../../checkout/keep-copies.js";
import { inPlace, realFolder } from "../../checkout/location.js";
import { headOf } from "../../checkout/repository/survey.js";
import type { ScratchSite } from "../../checkout/scratch/scratch.js";
import { hasKept, keepInScratch } from "../../checkout/scratch/scratch.js";
import { linkRepository } from "../../checkout/site.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { whyTooWide } from "../../checkout/too-wide.js";
import { resetBuilt } from "../../checks/delivered.js";
import { putBackProtected } from "../../checks/protected.js";
import { withOutsideReceipts } from "../../context/knowledge.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote } from "../../context/window.js";
import { lastFolder } from "../../db/folders.js";
import { shellOf } from "../../job/schema.js";
import { patternsOf, trustedPatterns } from "../../plan/plan.js";
import type { RunContext, Using } from "../../run/context.js";
import type { Files } from "../../run/files.js";
import { undoUnsaved } from "../../run/files.js";
import { callPosition } from "../../run/turn.js";
import { whySandboxIsNeeded } from "../../sandbox/missing-sandbox.js";
import { runSetupCommand } from "../../sandbox/setup.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "./current.js";
import { beginDelivery } from "./delivery.js";
import { keepEditsSinceStop } from "./edits.js";
import { otherBranch } from "./owners-changes.js";
import { endProcesses } from "./processes.js";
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
  const { job } = state;
  const { parent } = run.thread;
  const tooWide = whyTooWide(job.workspace.path, run.services.env);
  if (tooWide) throw new Stop("failed", `The workspace ${tooWide}.`);
  const holder = holderOf(state, run);
  const checkout = await (parent
    ? HeldCheckout.openForItem(holder, parent, run.settings.copy?.rules ?? [])
    : HeldCheckout.open(holder));
  // A checkout may have secrets of its own: from `setup`, or from a snapshot on a machine that lacks the owner's folder.
  if (checkout.folder !== checkout.site.original) run.secrets.include(checkout.folder);
  return run.folder.open(job, checkout, async () => {
    await assertSandbox(run);
    return parent ? fillForItem(state, run) : reconcile(state, run, keepEdits);
  });
}

export function holderOf({ job, plan }: State, run: Using<"lease" | "record" | "services" | "settings">): Holder {
  const { home, env } = run.services;
  // A dry run has no network, because it cannot hold back what a command does there.
  const shell = { ...shellOf(job), network: !run.settings.dryRun && shellOf(job).network };
  const patterns = patternsOf(job, plan);
  return { home, env, lease: run.lease, log: run.record, patterns, job: { ...job, tools: { ...job.tools, shell } } };
}

/** Stops a thread that may not run without the sandbox that it lacks, and says so of one that may. */
async function assertSandbox(run: RunContext): Promise<void> {
  const { shell, protection } = run.checkout;
  if (shell.problem && run.settings.copy?.sandboxed)
    throw new Stop("failed", `The job requires a sandbox, and ${shell.problem}.`);
  const handle = shellWord(run.thread.parent ?? run.thread.name ?? run.thread.id);
  const doWithout = `run this and then resume: longhaul amend ${handle} --no-sandbox`;
  const refusal = whySandboxIsNeeded(run.job, shell, run.services.env, doWithout);
  if (refusal) throw new Stop("failed", refusal);
  if (shell.sandbox) return;
  if (protection.hidesAny)
    throw new Stop("failed", "The job hides files, which takes a sandbox, and it is turned off.");
  if (!run.settings.withoutSandbox)
    await run.changeSettings({ withoutSandbox: shell.problem ?? "the job turned it off" });
  if (shell.problem) await run.record({ type: "no_sandbox", problem: shell.problem });
  if (Array.isArray(shell.network)) await run.record({ type: "hosts_not_enforced" });
}

/** Nobody edits an item's checkout, and none outlives its run. So opening one only fills it, whatever came before. */
async function fillForItem(state: State, run: RunContext): Promise<Update> {
  const { checkout, signal } = run;
  const site = checkout.site as ScratchSite;
  const files = filesOf(state);
  await checkout.fetch([files.baseline, files.verified, files.snapshot]);
  await checkout.fill(files.snapshot, signal);
  // On another machine than the parent's, the packages are installed once for each checkout.
  if (!site.scratch.loan.objects && !hasKept(site) && state.job.setup !== undefined) {
    const problem = await runSetupCommand(checkout.shell, state.job.setup, signal);
    if (problem) throw new Stop("failed", clip(run.redact(problem), 1600));
    keepInScratch(
      site,
      (await site.snapshots.coverage.ignored()).map((path) => path.replace(/\/$/, "")),
    );
    await checkout.fill(files.snapshot, signal);
  }
  await lookAtProtected(checkout, files);
  await checkout.markReady(files.snapshot);
  return {};
}

function lookAtProtected({ guarded, trees }: Checkout, files: Files | null): Promise<void> {
  return guarded.lookAtDisk(async () => (files ? pathsOf(await trees.diff(files.baseline, files.snapshot)) : []));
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
  const { checkout } = folder;
  checkout.guarded.set(patternsOf(job, plan));
  await lookAtProtected(checkout, files);
  if (files && !checkout.record.inFlight) await checkout.settle(files.snapshot);
}

/**
 * When a thread stops, ends the model's processes and puts back the protected files and, in place, the packages. Otherwise
 * the owner would find them changed, and a new thread would take them for its baseline.
 */
export async function protectAtStop(state: State, run: RunContext): Promise<Update> {
  const { status, window } = state;
  if (status === "running" || status === "complete" || !state.files || !run.folder.isOpen) return {};
  let update: Update = {};
  try {
    update = { ...(await endProcesses(state, run)) };
    const { files, failure } = await putBackProtected(run, update.files ?? state.files);
    if (failure) update = { files, window: await appendNote(run, window, notes.protectedPutBack(failure.cause)) };
    const { savedPackages } = run.checkout;
    if (!savedPackages?.isSaved) return update;
    const reset = await resetBuilt(run, files, trustedPatterns(state.job, state.plan), { withSetup: false });
    await savedPackages.forget();
    if (reset.note) update = { files: reset.files, window: await appendNote(run, update.window ?? window, reset.note) };
    const { dependencies } = reset;
    return { ...update, ...(dependencies && { checking: { ...state.checking, dependencies } }) };
  } catch (error) {
    // What stopped the thread, such as a full disk, may stop this too. The next verification does it then.
    if (error instanceof Stop) return update;
    throw error;
  }
}

async function reconcile(state: State, run: RunContext, keepEdits: boolean): Promise<Update> {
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
  if (keepEdits || !(checkout.record.ready || inPlace(state.job))) await undoUnsaved({ snapshot }, run);
  else await checkout.restore(snapshot, { cause: "checkpoint", keep: [] });
  if (!checkout.record.ready) await borrow(run, state.files.synced?.tree);
  await lookAtProtected(checkout, state.files);

  const present = await checkout.take();
  const fresh = !checkout.record.ready;
  if (fresh) {
    // The snapshot was restored into a new folder. It already holds what `setup` did to its files, so of this `setup`
    // only the ignored products are kept.
    await runSetup(run);
    await checkout.restore(present, { keep: [] });
    await checkout.markReady(snapshot);
  }
  await copyAndWarn(run, { fresh });
  return keepEditsSinceStop(state, run, present);
}

/** Notes the commit that the work begins from, for `commit` to build on. */
async function noteOrigin(run: Using<"changeSettings" | "services" | "checkout">): Promise<void> {
  const { enclosing, original } = run.checkout.site;
  if (!enclosing || !original) return;
  const { commit, branch } = await headOf(enclosing, run.services.env);
  await run.changeSettings({ origin: { folder: original, commit: commit || null, branches: [branch] } });
}

/** Undoing a call on another branch than it was made on would mix the files of the two. */
async function assertOnItsBranch(run: RunContext): Promise<void> {
  const [branch, { origin }] = [await otherBranch(run), run.settings];
  if (branch === undefined || !origin) return;
  if (!run.checkout.record.inFlight) return run.changeSettings({ origin: { ...origin, branches: [branch] } });
  const earlier = origin.branches?.[0] || "the commit that it was on";
  throw new Stop(
    "blocked",
    `A call was cut off, and another branch is now checked out. Switch back to ${earlier}, and resume.`,
  );
}

/** Gives a checkout the owner's ignored and large files. */
async function borrow(run: RunContext, like: string | undefined): Promise<void> {
  const { checkout } = run;
  const { borrowed } = checkout.site.owners ?? {};
  if (!borrowed) return;
  run.showActivity("copying the folder");
  if (like) await checkout.fetch([like, ...(checkout.record.snapshot ? [checkout.record.snapshot] : [])]);
  await checkout.takeOwners(like);
  await borrowed.bringIn(run.signal);
  await linkRepository(checkout.site);
  if (borrowed.shared.length > 0) await run.record({ type: "shown_read_only", paths: listSome(borrowed.shared) });
  if (borrowed.leftOut.length > 0) await run.record({ type: "not_in_copy", paths: listSome(borrowed.leftOut) });
}

async function copyAndWarn(run: RunContext, { fresh }: { fresh: boolean }): Promise<void> {
  const notKept = await keepCopies(run.checkout.site, { sandboxed: run.checkout.shell.sandbox !== undefined, fresh });
  if (notKept.length > 0) await run.record({ type: "not_kept", paths: listSome(notKept, 20) });
}

/**
 * Makes the folder ready for a thread whose state has no snapshot yet.
 * @returns Its snapshot and, for a checkout, that of the owner's folder which it was made from.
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
    run.folder.isBehind = false;
  } else if (earlier) {
    await checkout.resumeFrom(earlier, []);
    await undoUnsaved({ snapshot: earlier }, run);
  }
  await lookAtProtected(checkout, null);
  if (!checkout.record.ready && job.setup !== undefined) {
    await checkout.commit();
    await keepCopies(checkout.site, { sandboxed: run.checkout.shell.sandbox !== undefined, fresh: true });
    await runSetup(run);
  }
  const ready = await checkout.take();
  await checkout.markReady(ready);
  await copyAndWarn(run, { fresh: true });
  return { snapshot: ready, owners };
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
    // `setup` is not run again, so a power cut must not take back what it installed.
    await syncChanges(checkout.folder, ["."]);
    await checkout.take();
    await checkout.site.owners?.borrowed.noteSetup();
    // It may have made files that the patterns cover.
    return checkout.guarded.lookAgain();
  }
  // The files are put back now, so that a person's fix for the cause is not mistaken for what a crash left behind.
  await checkout.restore(before, { cause: "failed_setup" });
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
