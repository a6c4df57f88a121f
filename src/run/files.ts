import { inPlace } from "../checkout/location.js";
import { mergeTrees } from "../checkout/snapshots/merge.js";
import { type Change, pathsOf, type Trees } from "../checkout/snapshots/trees.js";
import type { Changer } from "../db/changes.js";
import { currentMilestone } from "../plan/plan.js";
import type { Using } from "./context.js";

/** Snapshots of the workspace. */
export interface Files {
  snapshot: string;
  /** The files before the model's work, with people's edits. Protected files are compared with it. */
  baseline: string;
  /** The files after the last verified milestone, with people's edits. A replan starts from it. */
  verified: string;
  /** For a checkout, the snapshot of the owner's folder at the last catch-up, and the count of landings by then. */
  synced?: { tree: string; landings: number };
  /** A pending note that tells the executor which of its changes the owner's edits have replaced. */
  conflict?: string;
}

/** The stored files that `setup` made or changed in a checkout. Whoever takes a branch runs `setup` too. */
export async function madeBySetup(trees: Trees, { synced, baseline }: Pick<Files, "synced" | "baseline">) {
  return new Set(synced ? pathsOf(await trees.diff(synced.tree, baseline)) : []);
}

/**
 * Undoes the changes made to the folder since the checkpoint that these files belong to. The thread owns the folder
 * during a call, so every difference after an interrupted call is undone. The folder is snapshotted first, so the
 * changes can be recovered.
 */
export async function undoUnsaved(
  { snapshot }: Pick<Files, "snapshot">,
  run: Using<"job" | "checkout">,
): Promise<void> {
  const { checkout } = run;
  const { record } = checkout;
  if (!record.inFlight && (record.snapshot ?? snapshot) === snapshot) return;
  // Filling a new private folder replaces nothing, so it is not logged.
  const isNew = !record.ready && !inPlace(run.job);
  await checkout.restore(
    snapshot,
    isNew ? { keep: [] } : { cause: record.inFlight ? "interrupted_step" : "checkpoint" },
  );
}

/** Records who made the changes between two snapshots, for `history --file`. Returns the files that differ. */
export async function noteChanges(
  { plan, transcript, checkout }: Using<"plan" | "transcript" | "checkout">,
  from: string,
  to: string,
  changer: Changer & { milestone?: string },
): Promise<string[]> {
  const paths = pathsOf(await checkout.trees.diff(from, to));
  if (paths.length > 0) await transcript.noteChanges({ milestone: currentMilestone(plan)?.id, ...changer, paths });
  return paths;
}

/**
 * Takes in differences in the thread's own folder that are not the model's doing.
 *
 * The folder's record is updated only after the checkpoint, on purpose. If it were ahead, a crash in
 * between would look like a lost step, and the edit would be undone.
 *
 * @param isTrusted Whether a change may enter the baseline.
 */
export async function adopt(
  files: Files,
  present: string,
  run: Using<"plan" | "transcript" | "checkout">,
  isTrusted: (change: Change) => boolean = () => true,
): Promise<Files> {
  const { checkout } = run;
  await noteChanges(run, files.snapshot, present, { by: "person" });
  const changes = (await checkout.trees.diffWithNotes(files.snapshot, present)).filter(isTrusted);
  const edited = await checkout.trees.overlay(files.snapshot, changes);
  return { ...(await withEdits(files, files.snapshot, edited, run)), snapshot: present };
}

/**
 * Merges a person's edits into the baseline and into the verified files, so that they do not count as the model's work
 * and no rollback undoes them. The model's own changes to the same files still show.
 */
export async function withEdits(files: Files, base: string, theirs: string, { checkout }: Using<"checkout">) {
  const { trees, protection } = checkout;
  const verified = await mergeTrees(trees, { base, ours: files.verified, theirs });
  const { tree, conflicts } =
    files.baseline === files.verified ? verified : await mergeTrees(trees, { base, ours: files.baseline, theirs });
  // If the person's and the model's changes conflict, the file counts as the model's work, unless it is protected.
  const shared = new Set(conflicts.filter((path) => !protection.covers(path)));
  const back = shared.size > 0 ? (await trees.diff(tree, files.baseline)).filter(({ path }) => shared.has(path)) : [];
  return { ...files, verified: await checkout.store(verified.tree), baseline: await checkout.overlay(tree, back) };
}
