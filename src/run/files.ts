import { listSome } from "../base/text.js";
import type { RestoreCause } from "../events/events.js";
import { inPlace } from "../workspace/location.js";
import type { Using } from "./context.js";

/** Snapshots of the workspace. */
export interface Files {
  snapshot: string;
  /** The files before the model's work, with people's edits. Protected files are compared with it. */
  baseline: string;
  /** The files after the last verified milestone, with people's edits. A replan starts from it. */
  verified: string;
}

/** Takes back whatever happened to the folder after the checkpoint that these files belong to. */
export async function undoUnsaved(
  { snapshot }: Pick<Files, "snapshot">,
  run: Using<"job" | "record" | "workspace">,
): Promise<void> {
  const { record } = run.workspace;
  if (!record.inFlight && (record.snapshot ?? snapshot) === snapshot) return;
  // Filling a new private folder replaces nothing, so it is not logged.
  if (!record.ready && !inPlace(run.job)) return void (await run.workspace.restore(snapshot));
  await restore(run, snapshot, record.inFlight ? "interrupted_step" : "checkpoint");
}

/** Puts a snapshot's files back, and logs how to recover what they replace. @param of The milestone that is undone. */
export async function restore(
  run: Using<"record" | "workspace">,
  target: string,
  cause: RestoreCause,
  of?: string,
): Promise<void> {
  const rescue = await run.workspace.restore(target);
  if (!rescue) return;
  const { paths, snapshot: rescued, command } = rescue;
  await run.record({ type: "files_restored", cause, of, paths: listSome(paths), rescued, command });
}

/**
 * Takes in differences that are not the model's doing. Only those paths enter the baseline, so a person's edit to
 * one file does not get the model's edit to another accepted with it, and a replan does not roll it back.
 *
 * The folder's record is updated only after the checkpoint, on purpose. If it were ahead, a crash in
 * between would look like a lost step, and the edit would be undone.
 */
export async function adopt(files: Files, present: string, { workspace }: Using<"workspace">): Promise<Files> {
  const changes = await workspace.snapshots.diff(files.snapshot, present);
  return {
    snapshot: present,
    baseline: await workspace.overlay(files.baseline, changes),
    verified: await workspace.overlay(files.verified, changes),
  };
}
