import { mkdir, rm, rmdir, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { clearPlace, copyExactly, copyFast, readJsonFile, writeJsonFile } from "../../base/files.js";
import { foldersAbove, statusIn } from "../../base/paths.js";
import { syncChanges } from "../../base/sync.js";
import type { Backups } from "../backups/backups.js";
import { areSame, clearSpareCopies } from "../backups/last-copies.js";
import type { BuiltFolders } from "../built-folders.js";
import { isDependencyFolder } from "../built-folders.js";
import { assertRoom } from "../location.js";
import { relocate } from "../relocate.js";
import type { Snapshots } from "../snapshots/snapshots.js";
import {
  FOLDER,
  fingerprintOf,
  fingerprintOfTree,
  fitsIn,
  isBuilt,
  listUnstored,
  type Size,
  sizeOf,
  type Unstored,
  unstoredEntries,
} from "../unstored.js";

const GB = 1024 ** 3;
/** The limit on copying ignored and large files, in total. Files beyond it are shown read-only. */
const MOST_FILES: Size = { bytes: GB, files: 50_000 };
/** The limit on copying one build folder. A larger folder starts empty. */
const MOST_BUILT: Size = { bytes: GB, files: 100_000 };
/** The limit on copying one folder of installed packages. A larger folder is shown read-only. */
const MOST_PACKAGES: Size = { bytes: 4 * GB, files: 400_000 };
/** Each read-only path takes a mount, and bubblewrap accepts at most 9,000 arguments. */
const MAX_SHOWN = 1000;

/** The fingerprints of a file or a built folder, on both sides, when the two were last the same. */
interface Pair {
  owners?: string;
  ours?: string;
}

interface Ledger {
  files: [string, Pair][];
  built: [string, Pair][];
  /** The built folders and repositories that `setup` made or changed. */
  bySetup: string[];
  /** Paths that are too large to copy, and are shown read-only instead. */
  shared: string[];
}

const ledgerFile = (gitDir: string) => join(gitDir, "borrowed.json");
const readLedger = (gitDir: string): Ledger =>
  readJsonFile(ledgerFile(gitDir)) ?? { files: [], built: [], bySetup: [], shared: [] };

/** Gives a checkout the owner's files that no snapshot holds: ignored files, large files and installed packages. */
export class Borrowed implements BuiltFolders {
  /** Commands see the checkout at the path of the owner's folder. */
  isShownInPlace = true;
  readonly #files: Map<string, Pair>;
  readonly #built: Map<string, Pair>;
  #bySetup: string[];
  #shared: string[];

  /** @param isPrivate Whether one of the owner's files must stay out of the checkout. */
  constructor(
    private readonly ours: Snapshots,
    private readonly owners: Snapshots,
    private readonly backups: Backups,
    private readonly isPrivate: (path: string) => boolean,
  ) {
    const { files, built, bySetup, shared } = readLedger(ours.git.dir);
    [this.#files, this.#built, this.#bySetup, this.#shared] = [new Map(files), new Map(built), bySetup, shared];
  }

  get shared(): readonly string[] {
    return this.#shared.slice(0, MAX_SHOWN);
  }

  /** The read-only paths beyond `MAX_SHOWN`, which commands do not see. */
  get leftOut(): readonly string[] {
    return this.#shared.slice(MAX_SHOWN);
  }

  /** Whether one of the owner's paths is never copied, as it is private or too large. */
  isNeverCopied(path: string): boolean {
    return this.#shared.includes(path) || this.isPrivate(path);
  }

  /** Clears the records, for a checkout that is being created again. */
  forget(): void {
    this.#files.clear();
    this.#built.clear();
    [this.#bySetup, this.#shared] = [[], []];
  }

  /**
   * Copies what the owner has added or changed, and removes what they have removed. If the model has changed the same
   * file, the owner's version wins. Both sides' snapshots must have just been taken.
   * @returns The paths that changed in the checkout, and those among them that the model had changed.
   */
  async bringIn(signal?: AbortSignal): Promise<{ changed: string[]; conflicts: string[] }> {
    const { changed, gone, removed, rebuilt } = await this.#compareOwners();
    const inCheckout = statusIn(this.#checkout);
    const isModels = (path: string) =>
      inCheckout(path)?.isFile() && fingerprintOf(inCheckout(path)) !== this.#files.get(path)?.ours;
    const conflicts: string[] = [];
    for (const [path, owners] of changed.filter(([each]) => isModels(each))) {
      const isSame =
        owners !== FOLDER && (await areSame(join(this.#checkout, path), join(this.source, path)).catch(() => false));
      if (!isSame) conflicts.push(path);
    }
    for (const [path] of changed) await this.#copyFile(path);

    for (const path of removed) this.backups.overtake(path);
    for (const path of removed.filter(statusIn(this.#checkout)))
      await rm(join(this.#checkout, path), { recursive: true });
    for (const path of gone) this.#files.delete(path);

    for (const path of rebuilt) await this.copyBuilt(path, signal);
    return { changed: await this.#saved([...changed.map(([path]) => path), ...removed, ...rebuilt]), conflicts };
  }

  /** The paths that `bringIn` would change. */
  async ownersChanges(): Promise<string[]> {
    const { changed, removed, rebuilt } = await this.#compareOwners();
    return [...changed.flatMap(([path, now]) => (now === FOLDER ? [] : path)), ...removed, ...rebuilt];
  }

  /** The `.git` folders in the checkout, outside its built folders. The owner's own are never copied there. */
  async repositories(): Promise<string[]> {
    const [{ files: stored }, { files: unstored }] = await Promise.all([this.ours.contents(), this.#listOurs()]);
    const folders = new Set([".", ...[...stored].flatMap(foldersAbove)]);
    for (const [path, fingerprint] of unstored) if (fingerprint === FOLDER) folders.add(path);
    const statusOf = statusIn(this.#checkout);
    return [...folders].map((folder) => join(folder, ".git")).filter((path) => statusOf(`${path}/HEAD`));
  }

  /** Copies again the ignored files and packages that a command has deleted, as `git clean` would. */
  async bringBackMissing(signal: AbortSignal): Promise<string[]> {
    const deleted = new Set(await this.deleted());
    const files = this.#missing(this.#files).filter((path) => !deleted.has(path));
    const built = this.#missing(this.#built).filter(isDependencyFolder);
    for (const path of files) await this.#copyFile(path);
    for (const path of built.filter((each) => !this.#bySetup.includes(each))) await this.copyBuilt(path, signal);
    return this.#saved([...files, ...built]);
  }

  /** The built folders that are no longer as the owner or `setup` left them. */
  async changedBuilt(): Promise<string[]> {
    const { built } = await this.#listOurs();
    return [...new Set([...built, ...this.#built.keys()])].filter(
      (path) => fingerprintOfTree(join(this.#checkout, path)) !== this.#built.get(path)?.ours,
    );
  }

  canPutBack(): boolean {
    return true;
  }

  isBySetup(path: string): boolean {
    return this.#bySetup.includes(path);
  }

  /** Records the current built folders as the output of `setup`. */
  async noteSetup(): Promise<void> {
    const made = await this.changedBuilt();
    for (const path of made)
      this.#built.set(path, { ...this.#built.get(path), ours: fingerprintOfTree(join(this.#checkout, path)) });
    this.#bySetup = [...new Set([...this.#bySetup, ...made, ...(await this.repositories())])];
    this.#save();
  }

  /** Replaces a built folder with a copy of the owner's, or removes it if the owner has none. */
  async copyBuilt(path: string, signal?: AbortSignal): Promise<void> {
    const [from, to] = [join(this.source, path), await this.#clearedPlace(path)];
    const owners = fingerprintOfTree(from);
    const most = isDependencyFolder(path) ? MOST_PACKAGES : MOST_BUILT;
    if (owners && fitsIn(sizeOf(from, most), most)) {
      if (!(await copyFast([from], to, signal))) await assertRoom(this.#checkout);
      if (!this.isShownInPlace) await relocate(to, this.source, this.#checkout);
    } else if (owners) await mkdir(to);
    // If the owner has no such folder, the work may yet make one that git does not ignore.
    if (owners) this.#built.set(path, { owners, ours: fingerprintOfTree(to) });
    else this.#built.delete(path);
    this.#save();
  }

  /** The ignored and large files that the work has made or changed, and its empty folders. */
  async results(): Promise<string[]> {
    const { files } = await this.#listOurs();
    return [...files].flatMap(([path, now]) => (now === this.#files.get(path)?.ours ? [] : path));
  }

  /** The large files that the work has deleted. Deleting an ignored file or a secret is never delivered. */
  async deleted(): Promise<string[]> {
    const missing = this.#missing(this.#files);
    const ignored = new Set(await this.owners.coverage.ignoredAmong(missing));
    return missing.filter((path) => !ignored.has(path) && !this.owners.isWithheld(path));
  }

  /** Whether the owner has this file and the next `bringIn` will copy it anew, as it does after `giveBack`. */
  isDue(path: string): boolean {
    return !this.#files.has(path) && statusIn(this.source)(path) !== undefined;
  }

  /** Whether the owner's file is unchanged since it was copied, or is still absent. */
  isAsBorrowed(path: string): boolean {
    return fingerprintOf(statusIn(this.source)(path)) === this.#files.get(path)?.owners;
  }

  /** Replaces these files with the owner's versions, and removes those that the owner does not have. */
  async putBack(paths: string[]): Promise<void> {
    for (const path of paths) await this.#copyFile(path);
    await this.#saved(paths);
  }

  /** Records that these files are now the same on both sides. */
  noteLanded(paths: string[]): void {
    for (const path of paths) this.#files.set(path, this.#pairOf(path));
    this.#save();
  }

  /** Deletes the ignored files and built folders that can be copied again, and their backups. */
  async giveBack(): Promise<void> {
    await clearSpareCopies(this.backups);
    this.backups.forgetWatched();
    const inCheckout = statusIn(this.#checkout);
    const unchanged = [...this.#files].flatMap(([path, { ours }]) =>
      ours === fingerprintOf(inCheckout(path)) ? path : [],
    );
    const { files: stored } = await this.ours.contents();
    const ignored = await this.owners.coverage.ignoredAmong(unchanged.filter((path) => !stored.has(path)));
    // The record goes first, so that a crash does not leave files that seem to have been deleted by the work.
    for (const path of ignored) this.#files.delete(path);
    this.#save();
    for (const path of ignored.sort().reverse()) {
      const place = join(this.#checkout, path);
      // A folder stays if the work has put a file in it.
      await (inCheckout(path)?.isDirectory() ? rmdir(place).catch(() => {}) : rm(place, { force: true }));
    }
    for (const path of this.#built.keys()) {
      if (this.#bySetup.includes(path)) continue;
      await this.#clearedPlace(path);
      this.#built.delete(path);
    }
    this.#save();
  }

  get source(): string {
    return this.owners.git.folder;
  }

  get #checkout(): string {
    return this.ours.git.folder;
  }

  #missing(pairs: Map<string, Pair>): string[] {
    const [inCheckout, inFolder] = [statusIn(this.#checkout), statusIn(this.source)];
    return [...pairs].flatMap(([path, { ours }]) =>
      ours && ours !== FOLDER && !inCheckout(path) && inFolder(path) ? path : [],
    );
  }

  async #listOurs(): Promise<Unstored> {
    const shared = new Set(this.#shared);
    return listUnstored(
      this.#checkout,
      await unstoredEntries(this.ours),
      (path) => shared.has(path) || this.isPrivate(path),
    );
  }

  /** Finds what the owner has changed since it was copied. `removed` is the part of `gone` that the checkout must lose. */
  async #compareOwners() {
    const found = await this.#listOwners();
    const { files: stored } = await this.ours.contents();
    const gone = [...this.#files.keys()].filter((path) => !found.files.has(path));
    return {
      changed: [...found.files].filter(([path, now]) => now !== this.#files.get(path)?.owners && !stored.has(path)),
      gone,
      removed: gone.filter((path) => !stored.has(path) && this.#files.get(path)?.ours !== FOLDER),
      rebuilt: [...new Set([...found.built, ...this.#built.keys()])].filter(
        (path) =>
          !this.#bySetup.includes(path) && fingerprintOfTree(join(this.source, path)) !== this.#built.get(path)?.owners,
      ),
    };
  }

  /** Lists the owner's unstored files. New entries that exceed the size limits become read-only, not copied. */
  async #listOwners(): Promise<Unstored> {
    const shared = new Set(this.#shared);
    const entries = (await unstoredEntries(this.owners)).filter((path) => !shared.has(path) && !this.isPrivate(path));
    const isNew = (path: string) => !this.#files.has(path) && !this.#built.has(path);
    const isSkipped = (path: string) => isBuilt(path) || this.isPrivate(path.slice(this.source.length + 1));
    const room = { ...MOST_FILES };
    const measured = entries
      .filter(isNew)
      .map((path) => ({ path, size: sizeOf(join(this.source, path), room, isSkipped) }));
    for (const { path, size } of measured.sort((a, b) => a.size.bytes - b.size.bytes)) {
      if (fitsIn(size, room)) Object.assign(room, { bytes: room.bytes - size.bytes, files: room.files - size.files });
      else await this.#share(path, shared);
    }
    const found = listUnstored(this.source, entries, (path) => shared.has(path) || this.isPrivate(path));
    for (const path of found.built.filter((each) => isNew(each) && isDependencyFolder(each))) {
      if (!fitsIn(sizeOf(join(this.source, path), MOST_PACKAGES), MOST_PACKAGES)) await this.#share(path, shared);
    }
    return { ...found, built: found.built.filter((path) => !shared.has(path)) };
  }

  async #share(path: string, shared: Set<string>): Promise<void> {
    shared.add(path);
    this.#shared.push(path);
    this.ours.coverage.bar([path, `${path}/`]);
    const place = await this.#clearedPlace(path);
    if (!this.isShownInPlace) await symlink(join(this.source, path), place);
    this.#save();
  }

  async #copyFile(path: string): Promise<void> {
    // The fingerprint is taken first, so that a save during the copy counts as a change next time.
    const owners = fingerprintOf(statusIn(this.source)(path));
    if (owners !== this.#files.get(path)?.owners) this.backups.overtake(path);
    const isFolderAlready = owners === FOLDER && statusIn(this.#checkout)(path)?.isDirectory();
    const place = isFolderAlready ? undefined : await this.#clearedPlace(path);
    if (place && owners === FOLDER) await mkdir(place);
    // A file that cannot be read is left out.
    else if (place && owners) await copyExactly(join(this.source, path), place).catch(() => assertRoom(this.#checkout));
    if (owners) this.#files.set(path, { ...this.#pairOf(path), owners });
    else this.#files.delete(path);
  }

  async #clearedPlace(path: string): Promise<string> {
    await clearPlace(this.#checkout, path);
    await mkdir(dirname(join(this.#checkout, path)), { recursive: true });
    return join(this.#checkout, path);
  }

  #pairOf(path: string): Pair {
    return { owners: fingerprintOf(statusIn(this.source)(path)), ours: fingerprintOf(statusIn(this.#checkout)(path)) };
  }

  async #saved(changed: string[]): Promise<string[]> {
    if (changed.length === 0) return changed;
    await syncChanges(this.#checkout, changed);
    this.#save();
    return changed;
  }

  #save(): void {
    const ledger: Ledger = {
      files: [...this.#files],
      built: [...this.#built],
      bySetup: this.#bySetup,
      shared: this.#shared,
    };
    writeJsonFile(ledgerFile(this.ours.git.dir), ledger);
  }
}
