import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { fileAbove, foldersAbove, statusIn } from "../../base/paths.js";
import { listSome } from "../../base/text.js";
import type { Event } from "../../events/events.js";
import type { Backup, LostFile } from "./backup-log.js";
import type { Backups } from "./backups.js";
import { candidatesAmong, MAX_COPY_BYTES } from "./choice.js";
import { areIdentical } from "./last-copies.js";

/* A restore's work on the files that no snapshot holds. */

export type Log = (event: Event) => Promise<void>;

/** SQLite deletes these journals when it is done with them. Restoring one would corrupt a newer database. */
const JOURNAL = /-(wal|shm|journal)$/;

export interface Undo extends LostFile {
  backup: Backup;
}

/** Returns the changes that calls made since backup `target`, oldest first, except where a person edited later. */
export function changesToUndo(backups: Backups, target: string | undefined): Undo[] {
  return backups.history
    .since(target, backups.lastBackup)
    .flatMap((backup) => backup.files.map((file) => ({ ...file, backup })))
    .filter(({ backup, path }) => !backups.isOvertaken(backup, path));
}

/** The files that were removed or changed with no copy kept. */
export function beyondRecall(backups: Backups, undos: Undo[]): string[] {
  const statusOf = statusIn(backups.folder);
  return undos
    .filter(({ backup, path, how }) => !backups.history.hasCopy(backup, path) && !(how === "removed" && statusOf(path)))
    .map(({ path }) => path);
}

/**
 * Puts back what calls removed or changed, beside the `files` that a snapshot has restored.
 * @param mayBeInUse A file that a command changed may be a live database. If it still exists, it is only reported.
 */
export async function undoFromBackups(
  backups: Backups,
  undos: Undo[],
  { files, mayBeInUse }: { files: ReadonlySet<string>; mayBeInUse: boolean },
  log: Log,
): Promise<void> {
  const copied = undos.filter(({ backup, path }) => !files.has(path) && backups.history.hasCopy(backup, path));
  if (copied.length === 0) return;
  const statusOf = statusIn(backups.folder);
  const stays = ({ path, how }: Undo) => mayBeInUse && how === "changed" && statusOf(path)?.isFile();
  const [left, due] = [copied.filter(stays), copied.filter((undo) => !stays(undo))];
  await putBackLost(backups, due, log, [...files].filter(statusOf));
  for (const backup of new Set(left.map((undo) => undo.backup))) {
    const paths = listSome(pathsIn(left.filter((undo) => undo.backup === backup)));
    await log({ type: "change_not_undone", paths, command: backups.history.commandToGet(backup) });
  }
}

/**
 * Restores each file to its earliest version among these backups. Returns the paths that it changed.
 * @param files Files that a snapshot has restored, which must stay.
 */
export async function putBackLost(backups: Backups, undos: Undo[], log: Log, files: string[] = []): Promise<string[]> {
  const statusOf = statusIn(backups.folder);
  const hasCopy = ({ backup, path }: Undo) => backups.history.hasCopy(backup, path);
  const copied = withoutSuccessors(undos.filter(hasCopy), files);
  // A map keeps the last entry for a key, which after the reversal is the earliest version.
  const earliest = new Map(copied.reverse().map((undo) => [undo.path, undo]));
  const due: Undo[] = [];
  for (const undo of earliest.values()) {
    const { backup, path } = undo;
    const isStaleJournal = JOURNAL.test(path) && !earliest.has(path.replace(JOURNAL, ""));
    const isBack =
      statusOf(path) && (await areIdentical(backups.history.copyOf(backup, path), join(backups.folder, path)));
    if (!isStaleJournal && !isBack) due.push(undo);
  }

  const blocked = await clearWay(backups, pathsIn(due), log);
  const back = due.filter(({ path }) => !blocked.includes(path));
  if (back.length > 0) await log({ type: "copies_put_back", paths: listSome(pathsIn(back)) });
  for (const { backup, path } of back) await backups.putBack(backup, path);
  return pathsIn(back);
}

/**
 * A path cannot be both a file and a folder. This leaves out each file that was made in the place of a folder of these
 * files or of an earlier undo, and the reverse.
 */
function withoutSuccessors(undos: Undo[], files: string[]): Undo[] {
  const [taken, folders] = [new Set(files), new Set(files.flatMap(foldersAbove))];
  return undos.filter(({ path }) => {
    if (folders.has(path) || foldersAbove(path).some((above) => taken.has(above))) return false;
    taken.add(path);
    for (const above of foldersAbove(path)) folders.add(above);
    return true;
  });
}

/**
 * Moves to the backups whatever stands where these files are to be written.
 * @returns The paths that stay blocked, by something too large to move.
 */
export async function clearWay(backups: Backups, paths: string[], log: Log): Promise<string[]> {
  const statusOf = statusIn(backups.folder);
  const obstacles = new Map<string, string>();
  for (const path of paths) {
    const notFolder = fileAbove(statusOf, path);
    const isOccupied = statusOf(path) && (await rmdir(join(backups.folder, path)).catch(() => "occupied"));
    if (notFolder || isOccupied) obstacles.set(path, notFolder ?? path);
  }
  const bytesOf = (path: string) => candidatesAmong(backups.folder, [path]).reduce((sum, { bytes }) => sum + bytes, 0);
  const movable = [...new Set(obstacles.values())].filter((path) => bytesOf(path) <= MAX_COPY_BYTES);
  if (movable.length > 0) {
    const backup = backups.enterReplaced(movable);
    await log({ type: "moved_aside", paths: listSome(movable), command: backups.history.commandToGet(backup) });
    for (const path of movable) await backups.moveAway(backup, path);
  }
  const blocked = [...obstacles].filter(([, obstacle]) => !movable.includes(obstacle)).map(([path]) => path);
  if (blocked.length > 0) await log({ type: "not_put_back", paths: listSome(blocked) });
  return blocked;
}

const pathsIn = (undos: Undo[]) => undos.map(({ path }) => path);

/** Tells the owner what a call has done to files that no snapshot holds. */
export async function logBackup({ history }: Backups, backup: Backup, log: Log): Promise<void> {
  const paths = backup.files.map(({ path }) => path);
  const copied = paths.filter((path) => history.hasCopy(backup, path));
  const uncopied = paths.filter((path) => !history.hasCopy(backup, path));
  if (copied.length > 0)
    await log({ type: "copy_kept", paths: listSome(copied), command: history.commandToGet(backup) });
  if (uncopied.length > 0) await log({ type: "lost_for_good", paths: listSome(uncopied), spared: "" });
}
