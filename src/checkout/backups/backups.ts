import { existsSync, lstatSync, mkdirSync, type Stats } from "node:fs";
import { link, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { clearPlace, copyExactly, move, readJsonFile, writeJsonFile } from "../../base/files.js";
import { statusAt } from "../../base/looking.js";
import { statusIn } from "../../base/paths.js";
import { syncChanges } from "../../base/sync.js";
import { type Backup, BackupLog, type LostFile } from "./backup-log.js";
import { candidatesAmong, isRepository, MAX_COPY_BYTES, MAX_COPY_FILES, thoseThatFit } from "./choice.js";

/** This much space is always left for current copies, however much the backups of earlier versions take. */
const RESERVED_BYTES = 64 * 1024 ** 2;
/** A file up to this size is copied again as soon as a person changes it. A larger one waits for the next run. */
const QUICK_COPY_BYTES = 8 * 1024 ** 2;
/** A file that calls and a person take turns to change more often than this in a run counts as a live database. */
const MAX_TURNS = 5;
/** The folder of the current copies. */
const PRESENT = "present";

interface Watched {
  /** The file's fingerprint when it was last checked. Undefined once the file is gone. */
  seen?: string;
  /** The file's fingerprint when its current copy was made. */
  copied?: string;
  bytes: number;
  /** A backup already records that calls change this file. A live database must not cause a backup every step. */
  reported?: boolean;
  /** How many of a person's versions calls have changed in this run. */
  turns?: number;
  /** The latest backup's number when a person last changed the file. No backup up to that number is restored. */
  personAfter?: number;
}

interface Ledger {
  /** How many backups have been made. */
  losses: number;
  lastBackup?: string;
  lostBytes: number;
  ignored: string[];
  watched: [string, Watched][];
}

const EMPTY_LEDGER: Ledger = { losses: 0, lostBytes: 0, ignored: [], watched: [] };

/** Returns a file's fingerprint. It leaves out ctime, which a new hard link also changes. */
function identityOf(stats: Stats | undefined): string | undefined {
  return stats && (stats.isDirectory() ? "folder" : `${stats.size} ${stats.mtimeMs} ${stats.ino} ${stats.mode}`);
}

/**
 * Copies of the files that snapshots leave out: ignored ones, large ones and nested repositories. They are plain files
 * on this machine, and never reach the database or a commit.
 */
export class Backups {
  readonly history: BackupLog;
  readonly #ledger: Omit<Ledger, "watched">;
  readonly #watched: Map<string, Watched>;
  /** The current copies that have been written but not yet synced to the disk. */
  readonly #unsynced: string[] = [];

  constructor(
    readonly dir: string,
    readonly folder: string,
  ) {
    const { watched, ...ledger } = readJsonFile<Ledger>(join(dir, "ledger.json")) ?? EMPTY_LEDGER;
    this.#ledger = ledger;
    this.#watched = new Map(watched);
    this.history = new BackupLog(dir);
  }

  /** The id of the latest backup in the history of the files that are on disk. */
  get lastBackup(): string | undefined {
    return this.#ledger.lastBackup;
  }

  /** All that was ignored when this run or an earlier one began. */
  get ignored(): string[] {
    return this.#ledger.ignored;
  }

  get watched(): string[] {
    return [...this.#watched.keys()];
  }

  isWatched(path: string): boolean {
    return this.#watched.get(path)?.seen !== undefined;
  }

  presentCopyOf(path: string): string {
    return join(this.dir, PRESENT, path);
  }

  /** Whether a person has changed the file since this backup. */
  isOvertaken(backup: Backup, path: string): boolean {
    return backup.number <= (this.#watched.get(path)?.personAfter ?? 0);
  }

  /** Records that a person's version is about to replace this file, so that no earlier backup is restored. */
  overtake(path: string): void {
    const file = this.#watched.get(path);
    if (!file || (file.personAfter ?? 0) === this.#ledger.losses) return;
    file.personAfter = this.#ledger.losses;
    this.#save();
  }

  rememberIgnored(paths: string[]): void {
    this.#ledger.ignored = [...new Set([...this.ignored, ...paths])];
    if (paths.length > 0) this.#save();
  }

  /** Stops watching all files when the folder is recreated, so that missing files do not count as removed. */
  forgetWatched(): void {
    if (this.#watched.size === 0) return;
    this.#watched.clear();
    this.#save();
  }

  /**
   * Watches the files in and under these entries, and brings their copies up to date.
   * @param inSnapshot Whether a snapshot holds a file, which then needs no copy.
   * @returns The paths that got no copy.
   */
  async keep(entries: readonly string[], inSnapshot = (_path: string) => false): Promise<string[]> {
    const found = new Map(candidatesAmong(this.folder, entries).map((candidate) => [candidate.path, candidate]));
    const candidates = [...found.values()].filter(({ path }) => !inSnapshot(path));
    if (candidates.length === 0) return [];
    const paths = new Set(candidates.map(({ path }) => path));
    const others = [...this.#watched].filter(([path, { copied }]) => copied && !paths.has(path));
    const chosen = thoseThatFit(candidates, {
      bytes: this.#roomBytes() - others.reduce((sum, [, { bytes }]) => sum + bytes, 0),
      files: MAX_COPY_FILES - others.length,
    });
    const statusOf = statusIn(this.folder);
    const notKept: string[] = [];
    for (const { path, bytes } of candidates) {
      const file = { ...this.#watched.get(path), seen: identityOf(statusOf(path)), reported: false, turns: 0 };
      const watched = { ...file, bytes: chosen.has(path) ? bytes : 0 };
      const kept = chosen.has(path) && (await this.#copy(path, watched));
      if (!kept) notKept.push(path);
      if (kept || notKept.length <= MAX_COPY_FILES) this.#watched.set(path, watched);
    }
    await this.#syncCopies();
    this.#save();
    return notKept;
  }

  /**
   * Checks the watched files, and records a backup of those that a call has changed or removed.
   * @param isAtRest No call is in flight, so a person has made the changes.
   * @param inSnapshot Whether a snapshot holds a file, which then needs no backup.
   */
  async look(isAtRest: boolean, inSnapshot: (path: string) => boolean): Promise<Backup | undefined> {
    const statusOf = statusIn(this.folder);
    const lost: LostFile[] = [];
    let anyDiffers = false;
    for (const [path, file] of this.#watched) {
      const stats = statusOf(path);
      const seen = identityOf(stats);
      if (seen === file.seen) continue;
      const wasThere = file.seen !== undefined;
      anyDiffers = true;
      file.seen = seen;
      if (inSnapshot(path)) continue;
      if (isAtRest) {
        file.personAfter = this.#ledger.losses;
        const copied = stats?.isFile() && stats.size <= QUICK_COPY_BYTES && (await this.#copy(path, file));
        if (copied && (file.turns ?? 0) < MAX_TURNS) file.reported = false;
      } else if (wasThere && (!stats || !file.reported)) {
        lost.push({ path, how: stats ? "changed" : "removed" });
        file.reported = true;
        file.turns = (file.turns ?? 0) + 1;
      }
    }
    await this.#syncCopies();
    if (lost.length > 0) return this.#enter(lost);
    if (anyDiffers) this.#save();
    return undefined;
  }

  /** To be called before a file tool overwrites a file that no snapshot holds. Throws if it cannot be copied. */
  async beforeEdit(path: string): Promise<Backup> {
    const stats = lstatSync(join(this.folder, path));
    const file = { ...this.#watched.get(path), seen: identityOf(stats), bytes: stats.size, reported: true };
    const fits = stats.size <= this.#roomBytes() || file.copied === file.seen;
    if (!fits || !(await this.#copy(path, file))) {
      throw new Error(`${path} was not changed, as no copy of it could be kept. Write to another file.`);
    }
    await this.#syncCopies();
    this.#watched.set(path, file);
    return this.#enter([{ path, how: "edited" }]);
  }

  /** Restores a file from a backup. Its path in the workspace must be free. */
  async putBack(backup: Backup, path: string): Promise<void> {
    await copyExactly(this.history.copyOf(backup, path), join(this.folder, path));
    await syncChanges(this.folder, [path]);
    const seen = identityOf(lstatSync(join(this.folder, path)));
    const file = { bytes: 0, ...this.#watched.get(path), seen, reported: false };
    await this.#share(backup.id, PRESENT, path);
    this.#watched.set(path, { ...file, copied: seen });
    this.#save();
  }

  /** Records a backup for files that a restore is about to move away. It is on no branch, so it is never undone. */
  enterReplaced(paths: string[]): Backup {
    const backup = this.#newBackup(paths.map((path) => ({ path, how: "replaced" })));
    this.history.write(backup);
    // Its recovery command is logged before the move, and must work even if a crash comes in between.
    mkdirSync(this.history.copyOf(backup, ""), { recursive: true });
    this.#save();
    return backup;
  }

  /** Moves a file or a folder out of the workspace, into this backup. */
  async moveAway(backup: Backup, path: string): Promise<void> {
    await move(join(this.folder, path), this.history.copyOf(backup, path));
    this.#watched.delete(path);
  }

  /** Records the end of a restore, after which this backup is the latest in the history of the disk. */
  restoredTo(lastBackup: string | undefined): void {
    this.#ledger.lastBackup = lastBackup;
    if (existsSync(this.dir)) this.#save();
  }

  #newBackup(files: LostFile[]): Backup {
    const number = ++this.#ledger.losses;
    return { id: BackupLog.idFor(number), number, files };
  }

  async #enter(files: LostFile[]): Promise<Backup> {
    const backup = { ...this.#newBackup(files), parent: this.lastBackup };
    await this.#writeWithCopies(backup);
    this.#ledger.lastBackup = backup.id;
    this.#save();
    return backup;
  }

  async #writeWithCopies(backup: Backup): Promise<void> {
    for (const { path } of backup.files) {
      if (!statusAt(this.presentCopyOf(path))) continue;
      await this.#share(PRESENT, backup.id, path);
      this.#ledger.lostBytes += this.#watched.get(path)?.bytes ?? 0;
    }
    this.history.write(backup);
  }

  /** Makes a file's current copy, unless that is up to date. Returns false if the file cannot be read. */
  async #copy(path: string, file: Watched): Promise<boolean> {
    const copy = this.presentCopyOf(path);
    // A repository's fingerprint does not show a new commit.
    if (file.copied === file.seen && !isRepository(path) && statusAt(copy)) return true;
    const unfinished = join(this.dir, "unfinished");
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    try {
      await rm(unfinished, { recursive: true, force: true });
      await copyExactly(join(this.folder, path), unfinished, isRepository(path) ? linkingObjects : undefined);
      await clearPlace(this.dir, join(PRESENT, path));
      await mkdir(dirname(copy), { recursive: true });
      await rename(unfinished, copy);
    } catch {
      return false;
    }
    file.copied = file.seen;
    this.#unsynced.push(join(PRESENT, path));
    return true;
  }

  /** A copy must be on the disk before a call can delete its file. Many copies are synced faster together. */
  #syncCopies(): Promise<void> {
    return syncChanges(this.dir, this.#unsynced.splice(0));
  }

  /** Duplicates a copy with hard links, which is safe because no copy is ever changed in place. */
  async #share(fromFolder: string, toFolder: string, path: string): Promise<void> {
    const [from, to] = [join(this.dir, fromFolder, path), join(this.dir, toFolder, path)];
    await clearPlace(this.dir, join(toFolder, path));
    await mkdir(dirname(to), { recursive: true });
    await copyExactly(from, to, copyUnlessLinked);
  }

  #roomBytes(): number {
    return Math.max(RESERVED_BYTES, MAX_COPY_BYTES - this.#ledger.lostBytes);
  }

  #save(): void {
    mkdirSync(this.dir, { recursive: true, mode: 0o700 });
    writeJsonFile(join(this.dir, "ledger.json"), { ...this.#ledger, watched: [...this.#watched] } satisfies Ledger);
  }
}

/** A filter for `copyExactly`, which makes a hard link to a file where it can. */
async function copyUnlessLinked(from: string, to: string): Promise<boolean> {
  if (!lstatSync(from).isFile()) return true;
  return link(from, to).then(
    () => false,
    () => true,
  );
}

/** A filter that hard-links git's objects, which never change, and skips sockets such as fsmonitor's. */
async function linkingObjects(from: string, to: string): Promise<boolean> {
  if (lstatSync(from).isSocket()) return false;
  return !/\/\.git\/(.*\/)?objects\/(?!info\/)/.test(from) || copyUnlessLinked(from, to);
}
