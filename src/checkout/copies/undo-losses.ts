import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { foldersAbove, statusIn } from "../../base/paths.js";
import { listSome } from "../../base/text.js";
import type { Event } from "../../events/events.js";
import { candidatesAmong, MAX_COPY_BYTES } from "./choice.js";
import { areSame } from "./last-copies.js";
import type { Loss, LostFile } from "./losses.js";
import type { SafetyCopies } from "./safety-copies.js";

/* A restore's work on the files that no snapshot holds. */

export type Log = (event: Event) => Promise<void>;

/** SQLite deletes these journals when it is done with them. Restoring one would corrupt a newer database. */
const JOURNAL = /-(wal|shm|journal)$/;

export interface Undo extends LostFile {
  loss: Loss;
}

/** Returns the changes that calls made since backup `target`, oldest first, except where a person edited later. */
export function lossesToUndo(copies: SafetyCopies, target: string | undefined): Undo[] {
  return copies.losses
    .since(target, copies.lastLoss)
    .flatMap((loss) => loss.files.map((file) => ({ ...file, loss })))
    .filter(({ loss, path }) => !copies.isOvertaken(loss, path));
}

/** The files that were removed or changed with no copy kept. */
export function beyondRecall(copies: SafetyCopies, undos: Undo[]): string[] {
  const statusOf = statusIn(copies.folder);
  return undos
    .filter(({ loss, path, how }) => !copies.losses.hasCopy(loss, path) && !(how === "removed" && statusOf(path)))
    .map(({ path }) => path);
}

/**
 * Puts back what calls removed or changed.
 * @param mayBeInUse A file that a command changed may be a live database. If it still exists, it is only reported.
 */
export async function undoLosses(copies: SafetyCopies, undos: Undo[], mayBeInUse: boolean, log: Log): Promise<void> {
  const statusOf = statusIn(copies.folder);
  const copied = undos.filter(({ loss, path }) => copies.losses.hasCopy(loss, path));
  const stays = ({ path, how }: Undo) => mayBeInUse && how === "changed" && statusOf(path) !== undefined;
  const left = copied.filter(stays);
  await putBackLost(
    copies,
    copied.filter((undo) => !stays(undo)),
    log,
  );
  for (const loss of new Set(left.map((undo) => undo.loss))) {
    const paths = listSome(pathsIn(left.filter((undo) => undo.loss === loss)));
    await log({ type: "change_not_undone", paths, command: copies.losses.commandToGet(loss) });
  }
}

/** Restores each file to its earliest version among these backups. Returns the paths that it changed. */
export async function putBackLost(copies: SafetyCopies, undos: Undo[], log: Log): Promise<string[]> {
  const statusOf = statusIn(copies.folder);
  const copied = undos.filter(({ loss, path }) => copies.losses.hasCopy(loss, path));
  // A map keeps the last entry for a key, which after the reversal is the earliest version.
  const earliest = new Map(copied.reverse().map((undo) => [undo.path, undo]));
  const due: Undo[] = [];
  for (const undo of earliest.values()) {
    const { loss, path } = undo;
    const isStaleJournal = JOURNAL.test(path) && !earliest.has(path.replace(JOURNAL, ""));
    const isBack = statusOf(path) && (await areSame(copies.losses.copyOf(loss, path), join(copies.folder, path)));
    if (!isStaleJournal && !isBack) due.push(undo);
  }

  const blocked = await clearWay(copies, pathsIn(due), log);
  const back = due.filter(({ path }) => !blocked.includes(path));
  if (back.length > 0) await log({ type: "copies_put_back", paths: listSome(pathsIn(back)) });
  for (const { loss, path } of back) await copies.putBack(loss, path);
  return pathsIn(back);
}

/**
 * Moves to the safety copies whatever stands where these files are to be written.
 * @returns The paths that stay blocked, by something too large to move.
 */
export async function clearWay(copies: SafetyCopies, paths: string[], log: Log): Promise<string[]> {
  const statusOf = statusIn(copies.folder);
  const obstacles = new Map<string, string>();
  for (const path of paths) {
    const notFolder = foldersAbove(path).find((folder) => statusOf(folder)?.isDirectory() === false);
    const isOccupied = statusOf(path) && (await rmdir(join(copies.folder, path)).catch(() => "occupied"));
    if (notFolder || isOccupied) obstacles.set(path, notFolder ?? path);
  }
  const bytesOf = (path: string) => candidatesAmong(copies.folder, [path]).reduce((sum, { bytes }) => sum + bytes, 0);
  const movable = [...new Set(obstacles.values())].filter((path) => bytesOf(path) <= MAX_COPY_BYTES);
  if (movable.length > 0) {
    const loss = copies.enterReplaced(movable);
    await log({ type: "moved_aside", paths: listSome(movable), command: copies.losses.commandToGet(loss) });
    for (const path of movable) await copies.moveAway(loss, path);
  }
  const blocked = [...obstacles].filter(([, obstacle]) => !movable.includes(obstacle)).map(([path]) => path);
  if (blocked.length > 0) await log({ type: "not_put_back", paths: listSome(blocked) });
  return blocked;
}

const pathsIn = (undos: Undo[]) => undos.map(({ path }) => path);

/** Tells the owner what a call has done to files that no snapshot holds. */
export async function logLoss({ losses }: SafetyCopies, loss: Loss, log: Log): Promise<void> {
  const paths = loss.files.map(({ path }) => path);
  const copied = paths.filter((path) => losses.hasCopy(loss, path));
  const uncopied = paths.filter((path) => !losses.hasCopy(loss, path));
  if (copied.length > 0) await log({ type: "copy_kept", paths: listSome(copied), command: losses.commandToGet(loss) });
  if (uncopied.length > 0) await log({ type: "lost_for_good", paths: listSome(uncopied), spared: "" });
}
