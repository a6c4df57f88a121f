import { listSome } from "../base/text.js";
import type { RestoreCause } from "../events/events.js";
import { beyondRecall, changesToUndo, clearWay, type Log, undoFromBackups } from "./backups/undo.js";
import { backupNamedBy, FORMAT_NOTE, isNote, subjectOf } from "./snapshots/notes.js";
import { type Change, pathsOf, type Trees, withoutNotes } from "./snapshots/trees.js";
import { checkOut } from "./snapshots/write-out.js";
import type { Storage } from "./storage.js";

export interface RestoreOptions {
  /** If this is unset, the restore of the snapshot's files is not logged. */
  cause?: RestoreCause;
  /** The milestone that is undone. */
  of?: string;
  /** Files to leave as they are. By default, those that a person has changed since the folder was last at rest. */
  keep?: string[];
}

export interface Restoring {
  storage: Storage;
  trees: Trees;
  log: Log;
  /** Whether a file may be deleted even if git ignores it, or if another file was lost without a backup. */
  isModels(path: string): boolean;
  /** Marks the folder as being changed. Throws if this run no longer holds it. */
  begin(): Promise<void>;
}

/** The files that these changes are about. */
export const subjectsOf = (changes: Change[]): string[] => [
  ...new Set(changes.flatMap(({ path }) => subjectOf(path) ?? [])),
];

/**
 * Restores the disk from `present`, a snapshot just taken, to `wanted`. Each destructive change is logged before it is
 * made, so a crash cannot leave one unreported.
 */
export async function restore(restoring: Restoring, present: string, wanted: string, options: RestoreOptions) {
  const { storage, trees, log, isModels } = restoring;
  const { snapshots, backups } = storage;
  const target = await withTodaysCoverage(restoring, wanted, present);
  const kept = new Set(options.keep);
  let changes = (await trees.diffWithNotes(present, target)).filter(({ path }) => !kept.has(subjectOf(path) ?? ""));
  if (changes.length === 0) return snapshots.startFrom(target);

  const backupNotes = changes.filter(({ path }) => backupNamedBy(path));
  const targetBackup = backupNotes.length === 0 ? backups.lastBackup : backupOfTarget(backupNotes);
  const undos = changesToUndo(backups, targetBackup);
  const lost = beyondRecall(backups, undos).filter((path) => !storage.owners?.borrowed.isDue(path));
  // A new file may be a lost one under another name, or packed, and so its only copy.
  const isSpared = ({ path, status }: Change) =>
    lost.length > 0 && status === "deleted" && !isNote(path) && !isModels(path);
  const spared = changes.filter(isSpared);
  changes = changes.filter((change) => !isSpared(change));

  await restoring.begin();
  const { cause, of } = options;
  const paths = subjectsOf(changes);
  if (cause && paths.length > 0) {
    const command = snapshots.git.commandToGet(present);
    await log({ type: "files_restored", cause, of, paths: listSome(paths), rescued: present, target, command });
  }
  if (lost.length > 0) await log({ type: "lost_for_good", paths: listSome(lost), spared: listSome(pathsOf(spared)) });
  await checkOut(snapshots, target, changes, { removable: isModels, clearWay: (some) => clearWay(backups, some, log) });

  const { files } = await snapshots.contents();
  await undoFromBackups(backups, undos, { files, mayBeInUse: !storage.owners }, log);
  backups.restoredTo(targetBackup);
}

function backupOfTarget(backupNotes: Change[]): string | undefined {
  return backupNamedBy(backupNotes.find(({ status }) => status === "added")?.path ?? "");
}

/**
 * A snapshot from schema 5 or earlier records no file modes and no nested repositories. A restore must not read that as
 * their absence, so the current ones are added to the target.
 */
async function withTodaysCoverage({ storage, trees }: Restoring, target: string, present: string): Promise<string> {
  const back = await trees.diffWithNotes(present, target);
  if (!back.some(({ path, status }) => path === FORMAT_NOTE && status === "deleted")) return target;
  const { nested } = storage.snapshots.coverage.survey;
  const added = (await trees.diffWithNotes(target, present)).filter(({ status }) => status === "added");
  const inNested = withoutNotes(added).filter(({ path }) => nested.some((folder) => path.startsWith(`${folder}/`)));
  return trees.overlay(target, [...added.filter(({ path }) => isNote(path) && !backupNamedBy(path)), ...inNested]);
}
