import { Stop } from "../base/errors.js";
import { listSome } from "../base/text.js";
import type { Changer } from "../db/changes.js";
import { currentMilestone } from "../plan/plan.js";
import { inPlace } from "../workspace/location.js";
import { type Change, pathsOf } from "../workspace/snapshots/trees.js";
import type { Aftermath } from "../workspace/workspace.js";
import type { Using } from "./context.js";

/** Snapshots of the workspace. */
export interface Files {
  snapshot: string;
  /** The files before the model's work, with people's edits. Protected files are compared with it. */
  baseline: string;
  /** The files after the last verified milestone, with people's edits. A replan starts from it. */
  verified: string;
}

/** Thrown when files have changed since a call was cut off, and either the call or a person may have changed them. */
export class UnclearChanges extends Stop {
  readonly question: string;

  constructor(paths: string[], headMoved: boolean) {
    super("paused", "A call was cut off, and files have changed in a way that may be your doing.");
    const sign = headMoved
      ? "Git has another commit or branch checked out than when the call began. These files differ from then"
      : "These files changed after the run was last known to be alive";
    const choices =
      "Approve to keep them as they are. Reject to undo them with the call: the log then says how to recover them.";
    this.question = `${this.message}\n${sign}: ${listSome(paths, 50)}\nNothing has been undone. ${choices}`;
  }
}

/**
 * Takes back what calls did to the folder after the checkpoint that these files belong to, and leaves what people did.
 * @returns Whether files were left that the call in flight may have changed.
 */
export async function undoUnsaved(
  { snapshot }: Pick<Files, "snapshot">,
  run: Using<"changeSettings" | "job" | "settings" | "workspace">,
): Promise<boolean> {
  const { workspace } = run;
  const { record } = workspace;
  if (!record.inFlight && (record.snapshot ?? snapshot) === snapshot) return false;
  // Filling a new private folder replaces nothing, so it is not logged.
  if (!record.ready && !inPlace(run.job)) await workspace.restore(snapshot, { keep: [] });
  else if (!record.inFlight) await workspace.restore(snapshot, { cause: "checkpoint" });
  else {
    const { unclearChanges: decided } = run.settings;
    const keep = changesToKeep(await workspace.aftermath(snapshot), decided);
    await workspace.restore(snapshot, { cause: "interrupted_step", keep });
    return keep.length > 0 && decided === "keep";
  }
  return false;
}

function changesToKeep({ changed, later, ended, headMoved }: Aftermath, decided?: "keep" | "undo"): string[] {
  if (ended && !headMoved) return later;
  // With another commit checked out, undoing only some of the files would mix the two.
  const unclear = headMoved ? changed : later;
  if (unclear.length > 0 && !decided) throw new UnclearChanges(unclear, headMoved);
  return decided === "keep" ? unclear : [];
}

/** Records whose doing the difference between two snapshots is, for `history --file`. Returns the files that differ. */
export async function noteChanges(
  { plan, transcript, workspace }: Using<"plan" | "transcript" | "workspace">,
  from: string,
  to: string,
  changer: Changer & { milestone?: string },
): Promise<string[]> {
  const paths = pathsOf(await workspace.trees.diff(from, to));
  if (paths.length > 0) await transcript.noteChanges({ milestone: currentMilestone(plan)?.id, ...changer, paths });
  return paths;
}

/**
 * Takes in differences that are not the model's doing. Only those paths enter the baseline, so a person's edit to
 * one file does not get the model's edit to another accepted with it, and a replan does not roll it back.
 *
 * The folder's record is updated only after the checkpoint, on purpose. If it were ahead, a crash in
 * between would look like a lost step, and the edit would be undone.
 *
 * @param isTrusted Whether a change may enter the baseline.
 */
export async function adopt(
  files: Files,
  present: string,
  run: Using<"plan" | "transcript" | "workspace">,
  isTrusted: (change: Change) => boolean = () => true,
): Promise<Files> {
  const { workspace } = run;
  await noteChanges(run, files.snapshot, present, { by: "person" });
  const changes = (await workspace.trees.diffWithNotes(files.snapshot, present)).filter(isTrusted);
  return {
    snapshot: present,
    baseline: await workspace.overlay(files.baseline, changes),
    verified: await workspace.overlay(files.verified, changes),
  };
}
