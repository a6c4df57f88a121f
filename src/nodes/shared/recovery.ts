import { Stop } from "../../base/errors.js";
import { clip, listSome } from "../../base/text.js";
import { notes } from "../../context/prompts/notes.js";
import { tell } from "../../context/window.js";
import { lastFolder } from "../../db/folders.js";
import type { Run } from "../../graph/run.js";
import { shellOf } from "../../job/schema.js";
import { readGuidance } from "../../memory/guidance.js";
import { protectedPatterns } from "../../plan/plan.js";
import type { Files, State, Update } from "../../state.js";
import { hiddenIn, inPlace, realFolder } from "../../workspace/location.js";
import { ownersPrograms, Protection } from "../../workspace/protection.js";
import { openShell } from "../../workspace/shell.js";
import type { Change } from "../../workspace/snapshots.js";
import { Workspace } from "../../workspace/workspace.js";
import { beginDelivery } from "./delivery.js";

const SETUP_TIMEOUT = "30m";

export const pathsOf = (changes: Change[]): string[] => changes.map(({ path }) => path);

export function filesOf(state: State): Files {
  if (!state.files) throw new Error("The workspace has no snapshot yet.");
  return state.files;
}

/**
 * Opens the workspace, once per run, and makes the disk and the state agree. Three things can have come between
 * them, and the folder's record tells which:
 *
 * - A call is in flight: a crash. The files go back to before the call.
 * - The record names another snapshot: a lost checkpoint, or time travel. The files go back to the state's.
 * - Only the disk differs: a person's edit. State takes it in, and the model is told.
 */
export async function openFiles(state: State, run: Run, { keepEdits = true } = {}): Promise<Update> {
  const { home, env } = run.services;
  const workspace = await Workspace.open(run.lease, state.job, home);
  workspace.protection = new Protection(protectedPatterns(state.job, state.plan));
  const written = shellOf(state.job);
  // What a command does over the network cannot be listed instead of made.
  const config = { ...written, network: written.network && !run.settings.dryRun };
  const shell = await openShell(config, workspace.folder, home, env, ownersPrograms(state.job, workspace.folder));
  if (shell.problem && config.sandbox === "required") {
    throw new Stop("failed", `The job requires a sandbox, and ${shell.problem}.`);
  }
  if (shell.problem) await run.record({ kind: "notice", text: `Commands run without a sandbox: ${shell.problem}.` });
  run.place = { workspace, shell };
  try {
    const update = await reconcile(state, run, keepEdits);
    run.guidance = await readGuidance(state.job, workspace);
    return update;
  } catch (error) {
    // Until disk and state agree, nothing may record that they do.
    run.place = undefined;
    throw error;
  }
}

/** After a replay to a checkpoint that waits, a person should decide with that checkpoint's files before them. */
export async function showFiles(state: State, run: Run): Promise<void> {
  if (run.place || !state.files) return;
  const { snapshot } = (await lastFolder(run.lease.db.query, run.lease.thread)) ?? {};
  if (!snapshot || snapshot === state.files.snapshot) return;
  await openFiles(state, run).catch((error) => {
    // The first node after the decision tries again, and stops with the reason.
    if (!(error instanceof Stop)) throw error;
  });
}

/** Brings an open workspace up to what the last superstep saved. */
export async function catchUp({ job, plan, files }: State, { place }: Run): Promise<void> {
  if (!place) return;
  const { workspace } = place;
  const patterns = protectedPatterns(job, plan);
  if (workspace.protection.patterns !== patterns) workspace.protection = new Protection(patterns);
  if (files && !workspace.record.inFlight) await workspace.settle(files.snapshot);
}

async function reconcile(state: State, run: Run, keepEdits: boolean): Promise<Update> {
  const { workspace } = run;
  if (!state.files) {
    const snapshot = await firstSnapshot(run);
    return {
      files: { snapshot, baseline: snapshot, verified: snapshot },
      delivery: await beginDelivery(run, snapshot),
    };
  }
  const { snapshot, baseline, verified } = state.files;
  await workspace.resumeFrom(snapshot, [baseline, verified]);
  await (keepEdits ? undoUnsaved(state.files, run) : restore(run, snapshot, "Went back to the checkpoint's files"));

  const present = await workspace.take();
  if (!workspace.record.ready) {
    // A new folder for old files. They hold what `setup` once did to them, so only its ignored products are kept.
    await runSetup(run);
    await workspace.restore(present);
    await workspace.markReady(snapshot);
  }
  const edits = await workspace.snapshots.diff(snapshot, present);
  if (edits.length === 0) return {};
  await run.record({
    kind: "notice",
    text: `Kept changes made while the thread was stopped: ${listSome(pathsOf(edits))}`,
  });
  return {
    files: await adopt(state.files, present, run),
    window: await tell(run, state.window, notes.personEdited(pathsOf(edits))),
  };
}

/** Takes back whatever happened to the folder after the checkpoint that these files belong to. */
export async function undoUnsaved({ snapshot }: Pick<Files, "snapshot">, run: Run): Promise<void> {
  const { record } = run.workspace;
  if (!record.inFlight && (record.snapshot ?? snapshot) === snapshot) return;
  // Filling a new private folder is no news.
  if (!record.ready && !inPlace(run.job)) return void (await run.workspace.restore(snapshot));
  await restore(run, snapshot, record.inFlight ? "Undid an interrupted step" : "Went back to the checkpoint's files");
}

export async function restore(run: Run, target: string, why: string): Promise<void> {
  const rescue = await run.workspace.restore(target);
  if (rescue) await run.record({ kind: "restore", text: `${why}: ${listSome(rescue.paths)}`, detail: rescue.command });
}

/**
 * Takes in differences that are not the model's doing. Only those paths enter the baseline, so a person's edit to
 * one file does not launder the model's edit to another, and a replan does not roll it back.
 *
 * The folder's record is left behind on purpose, and catches up after the checkpoint. Were it ahead, a crash in
 * between would look like a lost step, and the edit would be undone.
 */
export async function adopt(files: Files, present: string, { workspace }: Run): Promise<Files> {
  const changes = await workspace.snapshots.diff(files.snapshot, present);
  return {
    snapshot: present,
    baseline: await workspace.overlay(files.baseline, changes),
    verified: await workspace.overlay(files.verified, changes),
  };
}

/** Makes the folder ready for a thread whose state has no snapshot yet, and returns one. */
async function firstSnapshot(run: Run): Promise<string> {
  const { workspace, job } = run;
  const { first, inFlight, snapshot } = workspace.record;
  const earlier = first ?? snapshot;
  if (earlier) {
    await workspace.resumeFrom(earlier, []);
    await undoUnsaved({ snapshot: earlier }, run);
  } else if (inFlight && job.workspace.path && !inPlace(job)) {
    const source = await realFolder(job.workspace.path);
    await workspace.copyFrom(source, hiddenIn(source, await realFolder(run.services.home)));
  }
  if (!workspace.record.ready && job.setup !== undefined) {
    await workspace.commit();
    await runSetup(run);
  }
  const ready = await workspace.take();
  await workspace.markReady(ready);
  return ready;
}

async function runSetup(run: Run): Promise<void> {
  const { workspace, job } = run;
  if (job.setup === undefined) return;
  run.observer.onActivity?.(`setup: ${job.setup}`);
  const before = await workspace.take();
  await workspace.begin(null);
  const result = await run.shell.run(job.setup, { network: true, timeout: SETUP_TIMEOUT, signal: run.signal });
  if (result.exitCode === 0) return;
  // Settled now, so that what a person does to mend the cause is not taken for the rest of a crash.
  await restore(run, before, "Undid a failed setup");
  const ending = result.timedOut ? `timed out after ${SETUP_TIMEOUT}` : `exited with ${result.exitCode}`;
  throw new Stop("failed", `The setup command ${ending}.\n${clip(run.redact(result.output), 1500)}`.trimEnd());
}
