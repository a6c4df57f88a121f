import { Stop } from "../base/errors.js";
import { clip, listSome } from "../base/text.js";
import { notes } from "../context/prompts/notes.js";
import { shellOf } from "../job/schema.js";
import { protectedPatterns } from "../plan/plan.js";
import type { Files, State, Update } from "../state.js";
import { Protection } from "../workspace/protection.js";
import { openShell } from "../workspace/shell.js";
import type { Change } from "../workspace/snapshots.js";
import { Workspace } from "../workspace/workspace.js";
import type { Run } from "./run.js";
import { tell } from "./window.js";

const SETUP = "setup";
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
export async function openFiles(state: State, run: Run): Promise<Update> {
  const { home, env } = run.services;
  const workspace = await Workspace.open(run.lease, state.job, home);
  workspace.protection = new Protection(protectedPatterns(state.job, state.plan));
  const config = shellOf(state.job);
  const shell = await openShell(config, workspace.folder, home, env);
  if (shell.problem && config.sandbox === "required") {
    throw new Stop("failed", `The job requires a sandbox, and ${shell.problem}.`);
  }
  if (shell.problem) await run.record({ kind: "notice", text: `Commands run without a sandbox: ${shell.problem}.` });
  run.place = { workspace, shell };

  if (!state.files) {
    const snapshot = await setUp(run);
    return { files: { snapshot, baseline: snapshot, verified: snapshot } };
  }
  const { snapshot, baseline, verified } = state.files;
  await workspace.resumeFrom(snapshot, [baseline, verified]);
  await undoUnsaved(state.files, run);

  const present = await workspace.take();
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
export async function undoUnsaved({ snapshot }: Files, run: Run): Promise<void> {
  const { record } = run.workspace;
  if (!record.inFlight && (record.snapshot ?? snapshot) === snapshot) return;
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

/** Runs the job's `setup` unless an earlier run finished it, and returns the first snapshot. */
async function setUp(run: Run): Promise<string> {
  const { workspace, job } = run;
  const { call, inFlight, snapshot: before } = workspace.record;
  if (call === SETUP && inFlight && before) {
    await workspace.resumeFrom(before, []);
    await restore(run, before, "Undid an interrupted setup");
  }
  const first = await workspace.commit();
  if (job.setup === undefined || (call === SETUP && !inFlight)) return first;

  run.observer.onActivity?.(`setup: ${job.setup}`);
  await workspace.begin(SETUP);
  const result = await run.shell.run(job.setup, { network: true, timeout: SETUP_TIMEOUT, signal: run.signal });
  if (result.exitCode === 0) return workspace.commit();
  await workspace.begin(null);
  await workspace.commit();
  const ending = result.timedOut ? `timed out after ${SETUP_TIMEOUT}` : `exited with ${result.exitCode}`;
  throw new Stop("failed", `The setup command ${ending}.\n${clip(run.redact(result.output), 1500)}`.trimEnd());
}
