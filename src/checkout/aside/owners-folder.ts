import { readdirSync } from "node:fs";
import { chmod, lchown, mkdir, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Stop } from "../../base/errors.js";
import { copyExactly, move, removeTree } from "../../base/files.js";
import { entriesIn } from "../../base/looking.js";
import { fileAbove, foldersAbove, nearestStatus, statusIn } from "../../base/paths.js";
import { syncChanges } from "../../base/sync.js";
import { listSome } from "../../base/text.js";
import { areIdentical } from "../backups/last-copies.js";
import { exportFiles } from "../snapshots/export.js";
import { blobOnDisk, fileModeNote, folderModeNote, modeIn, subjectOf, usualMode } from "../snapshots/notes.js";
import type { Snapshots } from "../snapshots/snapshots.js";
import { type Change, pathsOf, Trees, withoutNotes } from "../snapshots/trees.js";
import { isDisposable, unstoredEntries } from "../unstored.js";
import type { Borrowed } from "./borrowed.js";

/** The owner's folder, for a thread that works in a separate checkout. Only a landing writes to the folder. */
export class OwnersFolder {
  readonly path: string;
  /** The folder that holds all threads' checkouts. It may lie inside the owner's. */
  readonly checkouts: string;
  readonly #staging: string;

  /** @param replaced The folder that keeps backups of the files that a landing replaces and no snapshot holds. */
  constructor(
    readonly snapshots: Snapshots,
    readonly borrowed: Borrowed,
    private readonly checkout: string,
    readonly replaced: string,
  ) {
    this.path = snapshots.git.folder;
    this.checkouts = dirname(checkout);
    this.#staging = join(snapshots.git.dir, "landing");
  }

  /**
   * @param like A snapshot whose files are covered, even those that git ignores.
   * @param forced More paths to cover.
   */
  async snapshot(like: string | undefined, forced: string[]): Promise<string> {
    if (like) await this.snapshots.startFrom(like);
    return this.snapshots.take(forced);
  }

  /** Throws if these changes would overwrite a file that no snapshot holds and that the owner has changed. */
  assertWayIsClear(changes: Change[]): void {
    this.#assertReplaceable(this.obstaclesTo(changes));
  }

  /**
   * Turns the folder from one snapshot into another. Each file is replaced in one step, and only if it is still what
   * `from` says.
   * @returns False if the owner has saved one of the files meanwhile. Some of the others may have been written.
   */
  async write(from: string, to: string): Promise<boolean> {
    const all = await new Trees(this.snapshots.git).diffWithNotes(from, to);
    const changes = withoutNotes(all);
    this.assertWayIsClear(changes);
    for (const path of this.obstaclesTo(changes)) await this.#setAside(path);
    await exportFiles(this.snapshots.git, changes, this.#staging);
    await this.snapshots.startFrom(to);
    const { notes } = await this.snapshots.contents();
    const written = changes.filter(({ status }) => status !== "deleted");
    for (const { path } of written) await setMode(this.#staging, path, notes.get(fileModeNote(path)));
    await syncChanges(this.#staging, pathsOf(written));

    const isAsExpected = ({ path, status, former }: Change) =>
      blobOnDisk(this.path, path) === (status === "added" ? undefined : former);
    for (const change of changes.filter(({ status }) => status === "deleted")) {
      if (!isAsExpected(change)) return false;
      await this.#remove(change.path);
    }
    for (const change of written) {
      await this.#makeWay(change.path, (folder) => notes.get(folderModeNote(folder)));
      if (!isAsExpected(change)) return false;
      await move(join(this.#staging, change.path), join(this.path, change.path));
    }
    const withNewMode = all.flatMap(({ path }) => (subjectOf(path) === path ? [] : (subjectOf(path) ?? [])));
    for (const path of withNewMode) await setMode(this.path, path, notes.get(fileModeNote(path)));
    await syncChanges(this.path, pathsOf(changes));
    await removeTree(this.#staging);
    return true;
  }

  /** The new files among these changes that the folder holds already. */
  alreadyWritten(changes: Change[]): string[] {
    return pathsOf(
      changes.filter(({ path, status, blob }) => status === "added" && blobOnDisk(this.path, path) === blob),
    );
  }

  /** Removes what a write to another file system leaves when it is cut off. */
  async removeHalfWritten(changes: Change[]): Promise<void> {
    const paths = changes.map(({ path }) => `${path}.moving`);
    for (const path of paths.filter(statusIn(this.path))) await rm(join(this.path, path));
  }

  /**
   * Copies files that no snapshot holds from the checkout, and removes those that the checkout does not have.
   * @returns The files that it changed, and those among them whose former version is now in `replaced`.
   */
  async copyOut(paths: string[]): Promise<{ written: string[]; replaced: string[] }> {
    const written: string[] = [];
    const replaced: string[] = [];
    for (const path of paths) {
      const [ours, theirs] = [statusIn(this.checkout)(path), statusIn(this.path)(path)];
      if (fileAbove(statusIn(this.path), path)) continue;
      if (theirs?.isDirectory()) {
        if (!ours || ours.isDirectory()) continue;
        this.#assertReplaceable([path]);
      }
      if (theirs && ours && (await areIdentical(join(this.checkout, path), join(this.path, path)))) continue;
      const staged = join(this.#staging, "file");
      const isFolder = ours?.isDirectory();
      if (ours && !isFolder) {
        await removeTree(this.#staging);
        await copyExactly(join(this.checkout, path), staged);
        await syncChanges(this.#staging, ["file"]);
      }
      if (theirs) await this.#setAside(path);
      if (theirs) replaced.push(path);
      if (isFolder) await mkdir(join(this.path, path), { recursive: true });
      else if (ours) await move(staged, join(this.path, path));
      if (!isFolder) written.push(path);
    }
    await syncChanges(this.path, paths);
    this.borrowed.noteLanded(paths);
    return { written, replaced };
  }

  /** The owner's ignored files and packages that the checkout lacks, as it does once its thread has ended. */
  async missingIgnored(): Promise<{ path: string; from: string }[]> {
    const inCheckout = statusIn(this.checkout);
    const isMissing = (path: string) =>
      !inCheckout(path) && inCheckout(dirname(path))?.isDirectory() && !this.borrowed.isNeverCopied(path);
    const missing = await this.snapshots.coverage.ignoredAmong(
      (await unstoredEntries(this.snapshots)).filter(isMissing),
    );
    return missing.map((path) => ({ path, from: join(this.path, path) }));
  }

  /** Returns the paths that block a new file or its parent folders, and that these changes do not delete. */
  obstaclesTo(changes: Change[]): string[] {
    const statusOf = statusIn(this.path);
    const deleted = new Set(pathsOf(changes.filter(({ status }) => status === "deleted")));
    const emptied = new Set([...deleted].flatMap(foldersAbove));
    const leftAt = (path: string): string[] =>
      emptied.has(path) && statusOf(path)?.isDirectory()
        ? readdirSync(join(this.path, path)).flatMap((name) => leftAt(`${path}/${name}`))
        : [path];
    const found = changes.flatMap(({ path, status }) => {
      if (status !== "added") return [];
      return fileAbove(statusOf, path) ?? (statusOf(path) ? leftAt(path) : []);
    });
    return [...new Set(found)].filter((path) => !deleted.has(path));
  }

  /** Returns where in `replaced` a file can be kept without overwriting an earlier one. */
  async placeToKeep(path: string): Promise<string> {
    const statusOf = statusIn(this.replaced);
    const taken = statusOf(path) ? path : fileAbove(statusOf, path);
    await mkdir(this.replaced, { recursive: true, mode: 0o700 });
    return join(this.replaced, taken ? `${taken}.${Date.now()}${path.slice(taken.length)}` : path);
  }

  /** A landing may replace a file that is as it was copied to the checkout, and a folder that holds no file. */
  #assertReplaceable(paths: string[]): void {
    const isReplaceable = (path: string) =>
      statusIn(this.path)(path)?.isDirectory() ? holdsNoFile(join(this.path, path)) : this.borrowed.isAsBorrowed(path);
    const inTheWay = paths.filter((path) => !isDisposable(path) && !isReplaceable(path));
    if (inTheWay.length === 0) return;
    const problem = `The work cannot land, as it would replace files of yours that git does not track: ${listSome(inTheWay)}.`;
    throw new Stop("blocked", `${problem} Move them out of ${this.path}, and try again.`);
  }

  async #setAside(path: string): Promise<void> {
    await move(join(this.path, path), await this.placeToKeep(path));
  }

  async #remove(path: string): Promise<void> {
    await rm(join(this.path, path), { force: true });
    for (const parent of foldersAbove(path).reverse()) {
      if (statusIn(this.checkout)(parent)?.isDirectory()) break;
      if (await rmdir(join(this.path, parent)).catch(() => "not empty")) break;
    }
  }

  /** Creates a staged file's parent folders. Under root, they and the file get the destination's user and group. */
  async #makeWay(path: string, noteOf: (folder: string) => string | undefined): Promise<void> {
    const statusOf = statusIn(this.path);
    const { uid = 0, gid = 0 } = nearestStatus(statusOf, path) ?? {};
    const handOver = (made: string) => process.getuid?.() === 0 && lchown(made, uid, gid);
    for (const folder of foldersAbove(path).filter((above) => !statusOf(above))) {
      await mkdir(join(this.path, folder), { mode: modeIn(noteOf(folder)) });
      await handOver(join(this.path, folder));
    }
    await handOver(join(this.#staging, path));
  }
}

function holdsNoFile(folder: string): boolean {
  return entriesIn(folder).every(
    (entry) => isDisposable(entry.name) || (entry.isDirectory() && holdsNoFile(join(folder, entry.name))),
  );
}

async function setMode(folder: string, path: string, note: string | undefined): Promise<void> {
  const stats = statusIn(folder)(path);
  if (stats?.isFile()) await chmod(join(folder, path), modeIn(note) ?? usualMode((stats.mode & 0o100) !== 0));
}
