import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { copyExactly, copyFast, move, readJsonFile, removeTree, writeJsonFile } from "../base/files.js";
import { entriesIn, statusAt } from "../base/looking.js";
import { foldersAbove, statusIn } from "../base/paths.js";
import { syncChanges } from "../base/sync.js";
import type { Shell } from "../sandbox/shell.js";
import type { BuiltFolders } from "./built-folders.js";
import { isDependencyFolder } from "./built-folders.js";
import { assertRoom } from "./location.js";
import type { Storage } from "./storage.js";
import type { Size } from "./unstored.js";
import { fingerprintOfTree, fitsIn, sizeOf } from "./unstored.js";

const MOST: Size = { bytes: 2 * 1024 ** 3, files: Number.POSITIVE_INFINITY };

interface Ledger {
  fingerprints: Record<string, string | undefined>;
  hasCopy: boolean;
  bySetup: string[];
}

/**
 * The installed packages of a folder that is worked on in place, as they were before the first call of a run. A
 * checkout needs no such copy, because it can be reset from the owner's packages.
 */
export class SavedPackages implements BuiltFolders {
  readonly source: string;
  /** The folder that receives the changed version of each package folder when the saved one is restored. */
  readonly replaced: string;
  readonly #ledgerFile: string;

  constructor(private readonly storage: Storage) {
    this.source = join(storage.backups.dir, "packages");
    this.replaced = join(storage.backups.dir, "replaced-packages");
    this.#ledgerFile = join(storage.backups.dir, "packages.json");
  }

  get isSaved(): boolean {
    return existsSync(this.#ledgerFile);
  }

  /** @returns False if a copy was wanted, but the packages are too large to copy. */
  async save(wantsCopy: boolean, signal: AbortSignal): Promise<boolean> {
    await this.forget();
    await mkdir(this.source, { recursive: true, mode: 0o700 });
    const fingerprints = await this.#fingerprints();
    let hasCopy = wantsCopy;
    for (const path of Object.keys(fingerprints)) {
      const folder = join(this.storage.folder, path);
      await mkdir(dirname(join(this.source, path)), { recursive: true });
      hasCopy &&= fitsIn(sizeOf(folder, MOST), MOST) && (await copyFast([folder], join(this.source, path), signal));
    }
    await syncChanges(this.source, ["."]);
    this.#write({ fingerprints, hasCopy, bySetup: [] });
    return hasCopy === wantsCopy;
  }

  /** Discards the saved copy, so that the packages in the folder count as the owner's. */
  async forget(): Promise<void> {
    await rm(this.#ledgerFile, { force: true });
    await removeTree(this.source);
  }

  async changedBuilt(): Promise<string[]> {
    if (!this.isSaved) return [];
    const [before, now] = [this.#ledger.fingerprints, await this.#fingerprints()];
    return Object.keys({ ...before, ...now }).filter((path) => before[path] !== now[path]);
  }

  canPutBack(): boolean {
    return this.#ledger.hasCopy;
  }

  async copyBuilt(path: string): Promise<void> {
    const [folder, saved] = [join(this.storage.folder, path), join(this.source, path)];
    const statusOf = statusIn(this.storage.folder);
    if (!statusOf(dirname(path))?.isDirectory()) return;
    await removeTree(join(this.replaced, path));
    if (statusOf(path)) await move(folder, join(this.replaced, path));
    if (statusIn(this.source)(path) && !(await copyFast([saved], folder))) await assertRoom(this.storage.folder);
    await syncChanges(this.storage.folder, [path]);
    const { fingerprints, ...ledger } = this.#ledger;
    this.#write({ ...ledger, fingerprints: { ...fingerprints, [path]: fingerprintOfTree(folder) } });
  }

  isBySetup(path: string): boolean {
    return this.#ledger.bySetup.includes(path);
  }

  async noteSetup(): Promise<void> {
    if (!this.isSaved) return;
    this.#write({ ...this.#ledger, bySetup: await this.changedBuilt(), fingerprints: await this.#fingerprints() });
  }

  get #ledger(): Ledger {
    return readJsonFile(this.#ledgerFile) ?? { fingerprints: {}, hasCopy: false, bySetup: [] };
  }

  #write(ledger: Ledger): void {
    writeJsonFile(this.#ledgerFile, ledger);
  }

  async #fingerprints(): Promise<Ledger["fingerprints"]> {
    const folders = await packageFoldersIn(this.storage);
    return Object.fromEntries(folders.map((path) => [path, fingerprintOfTree(join(this.storage.folder, path))]));
  }
}

async function packageFoldersIn({ snapshots }: Storage): Promise<string[]> {
  // Git lists a folder that holds a snapshotted file entry by entry, so each entry is mapped to its package folder.
  const outermost = (path: string) => [...foldersAbove(path), path].find(isDependencyFolder) ?? [];
  return [...new Set((await snapshots.coverage.ignored()).flatMap(outermost))];
}

/**
 * pnpm and uv install hard links into a store that all of the owner's projects share. In place, a write to such a file
 * would change it for all of them, so each link is replaced by a copy. A checkout has only copies.
 */
export async function breakLinksToStores({ storage, shell }: { storage: Storage; shell: Shell }): Promise<void> {
  if (storage.original !== storage.folder || !shell.sandbox) return;
  const linked: string[] = [];
  const visit = (path: string) => {
    const stats = statusAt(join(storage.folder, path));
    if (stats?.isFile() && stats.nlink > 1) linked.push(path);
    if (stats?.isDirectory()) for (const { name } of entriesIn(join(storage.folder, path))) visit(`${path}/${name}`);
  };
  (await packageFoldersIn(storage)).forEach(visit);
  for (const file of linked.map((path) => join(storage.folder, path))) {
    await copyExactly(file, `${file}.unlinking`);
    await rename(`${file}.unlinking`, file);
  }
  await syncChanges(storage.folder, linked);
}
