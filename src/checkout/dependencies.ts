import { appendFileSync, existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { CLOCK_LAG_MS, copyExactly, copyFast, move, readJsonFile, writeJsonFile } from "../base/files.js";
import { foldersAbove, nearestStatus, statusIn } from "../base/paths.js";
import { syncChanges } from "../base/sync.js";
import { isDependencyFolder, isToolCache } from "./built-folders.js";
import { areSame } from "./copies/last-copies.js";
import type { Site } from "./site.js";

const MAX_DEPENDENCY_BYTES = 2 * 1024 ** 3;

const FOLDER = 0;

interface Baseline {
  /** Each entry's time of last change, which no program can set. */
  entries: [string, number][];
  copied: boolean;
}

export interface DependencyChanges {
  /** What the model's calls added, changed or removed. A new folder stands for all that is in it. */
  paths: string[];
  /** There is a copy to undo them from. */
  undoable: boolean;
}

/**
 * Watches the ignored folders of installed packages, in a folder that is no checkout. They are too large to look at
 * around each call, so the times of the model's calls are noted, and a file that last changed during one is the model's.
 */
export class Dependencies {
  readonly #dir: string;
  #inCall = false;

  constructor(private readonly site: Site) {
    this.#dir = join(site.copies.dir, "dependencies");
  }

  get isWatched(): boolean {
    return existsSync(this.#file("baseline.json"));
  }

  /**
   * Takes the folders as they are now to be the owner's.
   * @returns False if a copy was wanted, and they are too large for one.
   */
  async watch(withCopy: boolean, signal: AbortSignal): Promise<boolean> {
    await this.forget();
    await mkdir(this.#dir, { recursive: true, mode: 0o700 });
    const { folders, entries, bytes } = await this.#scan();
    let copied = withCopy && bytes <= MAX_DEPENDENCY_BYTES;
    for (const path of copied ? folders : []) {
      await mkdir(dirname(this.#copyOf(path)), { recursive: true });
      copied &&= await copyFast([join(this.site.folder, path)], this.#copyOf(path), signal);
    }
    await writeFile(this.#file("calls"), "");
    await syncChanges(this.#dir, ["."]);
    writeJsonFile(this.#file("baseline.json"), { entries: [...entries], copied } satisfies Baseline);
    return copied || !withCopy;
  }

  async forget(): Promise<void> {
    // These two go first, so that what a crash leaves of the rest is never used.
    for (const name of ["aside.json", "baseline.json"]) await rm(this.#file(name), { force: true });
    await rm(this.#dir, { recursive: true, force: true });
  }

  /** Notes when a call of the model's begins. One that leaves a process running lasts until that has ended. */
  beginCall(): void {
    if (this.#inCall || !this.isWatched) return;
    appendFileSync(this.#file("calls"), `\n${Date.now() - CLOCK_LAG_MS}`, { flush: true });
    this.#inCall = true;
  }

  endCall(): void {
    if (this.#inCall) appendFileSync(this.#file("calls"), ` ${Date.now() + 1}`);
    this.#inCall = false;
  }

  /** A call that was in flight has lasted until now. Of two ends that are noted, the first counts. */
  async afterCrash(): Promise<void> {
    if (this.isWatched) appendFileSync(this.#file("calls"), ` ${Date.now()}`);
    await this.moveBack();
  }

  async changes(): Promise<DependencyChanges> {
    const baseline = readJsonFile<Baseline>(this.#file("baseline.json"));
    if (!baseline) return { paths: [], undoable: true };
    const [before, now] = [new Map(baseline.entries), (await this.#scan()).entries];
    const calls = readFileSync(this.#file("calls"), "utf8")
      .split("\n")
      .slice(1)
      .map((line) => line.split(" ").map(Number));
    const statusOf = statusIn(this.site.folder);
    const isModels = (path: string) => {
      const time = nearestStatus(statusOf, path)?.ctimeMs ?? 0;
      return calls.some(([start = 0, end = Number.POSITIVE_INFINITY]) => start <= time && time <= end);
    };
    const isNewFolder = (path: string) => now.has(path) && !before.has(path);
    const found = new Set<string>();
    for (const path of new Set([...before.keys(), ...now.keys()])) {
      const [then, time] = [before.get(path), now.get(path)];
      if (then === time || (!then && !time) || !isModels(path)) continue;
      const isUnchanged =
        then && time && baseline.copied && (await areSame(this.#copyOf(path), join(this.site.folder, path)));
      if (!isUnchanged) found.add(foldersAbove(path).find(isNewFolder) ?? path);
    }
    return { paths: [...found], undoable: baseline.copied };
  }

  /** Writes back those of these paths that the copy has. Nothing may be in their way. */
  async putBack(paths: string[]): Promise<void> {
    for (const path of paths.filter((each) => lstatSync(this.#copyOf(each), { throwIfNoEntry: false })))
      await copyExactly(this.#copyOf(path), join(this.site.folder, path));
    await syncChanges(this.site.folder, paths);
  }

  /** Takes folders out of the workspace, until `moveBack` or `forget`. */
  async moveAside(folders: string[]): Promise<void> {
    writeJsonFile(this.#file("aside.json"), folders);
    for (const path of folders) await move(join(this.site.folder, path), this.#file(`aside/${path}`));
  }

  /** Does nothing if no folder is aside. */
  async moveBack(): Promise<void> {
    for (const path of readJsonFile<string[]>(this.#file("aside.json")) ?? []) {
      if (!lstatSync(this.#file(`aside/${path}`), { throwIfNoEntry: false })) continue;
      await rm(join(this.site.folder, path), { recursive: true, force: true });
      await move(this.#file(`aside/${path}`), join(this.site.folder, path));
    }
    await rm(this.#file("aside.json"), { force: true });
  }

  async #scan() {
    const { folder, snapshots } = this.site;
    const entries = new Map<string, number>();
    let bytes = 0;
    const visit = (path: string) => {
      const stats = lstatSync(join(folder, path), { throwIfNoEntry: false });
      if (!stats || isToolCache(basename(path))) return;
      entries.set(path, stats.isDirectory() ? FOLDER : stats.ctimeMs);
      bytes += stats.size;
      if (stats.isDirectory()) for (const name of readdirSync(join(folder, path))) visit(`${path}/${name}`);
    };
    // A folder that holds a snapshotted file is listed by its parts.
    const outermost = (path: string) => [...foldersAbove(path), path].find(isDependencyFolder) ?? [];
    const folders = [...new Set((await snapshots.coverage.ignored()).flatMap(outermost))];
    for (const path of folders) visit(path);
    return { folders, entries, bytes };
  }

  #file(name: string): string {
    return join(this.#dir, name);
  }

  #copyOf(path: string): string {
    return join(this.#dir, "copy", path);
  }
}
