import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { chmod, mkdir, rename } from "node:fs/promises";
import { basename, join } from "node:path";
import { execa } from "execa";
import { copyFast, removeTree } from "../../base/files.js";
import { entriesIn, statusAt } from "../../base/looking.js";
import { isWithin } from "../../base/paths.js";
import { digest } from "../../base/text.js";
import type { Layer } from "../layers.js";
import type { Cache, Toolchains } from "./survey.js";
import type { Toolchain } from "./table.js";

/** Where no overlay can show the owner's cache, one up to this size is copied. */
const MAX_COPIED_KB = 1024 ** 2;
const NOT_THE_PROJECTS = /^(\.|node_modules$|vendor$|target$)/;

/** Where a checkout's commands keep what they add to caches. */
export interface CachePlace {
  dir: string;
  /** The cache folders of the checkouts that this one was made from, nearest first. They are lower layers. */
  below: string[];
}

/** The caches of one checkout. Each is its own folder, laid over the owner's if the project uses the toolchain. */
export class Caches {
  /** The owner's caches that were too large to copy. */
  readonly cold = new Set<string>();
  readonly #names: Set<string>;

  constructor(
    readonly place: CachePlace,
    private readonly toolchains: Toolchains,
    private readonly folder: string,
    readonly canLayer: boolean,
  ) {
    this.#names = new Set(namesIn(folder, 3));
  }

  /** Returns the same caches for another checkout, whose additions must not reach this checkout. */
  async apart(dir: string, signal?: AbortSignal): Promise<Caches> {
    const { place, canLayer } = this;
    await mkdir(dir, { recursive: true });
    if (!canLayer) await execa("cp", ["-a", `${place.dir}/.`, dir], { reject: false, cancelSignal: signal });
    const below = canLayer ? [place.dir, ...place.below] : [];
    return new Caches({ dir, below }, this.toolchains, this.folder, canLayer);
  }

  /** Returns the caches that expose the owner's files. The set grows if the project gains a toolchain. */
  warm(): Set<string> {
    for (const name of namesIn(this.folder, 1)) this.#names.add(name);
    const isUsed = ({ programs, marks }: Toolchain) =>
      programs.split(" ").some((program) => this.toolchains.named.has(program)) ||
      [...this.#names].some((name) => marks?.test(name));
    const used = this.toolchains.caches.filter(
      ({ toolchain, isPrivate }) => !isPrivate && (!toolchain || isUsed(toolchain)),
    );
    return new Set(used.map(({ path }) => path));
  }

  /** Whether the path is in a cache that exposes the owner's files, or is a new path in a private cache. */
  holds(path: string): boolean {
    const around = this.#distinct.filter((cache) => isWithin(cache.path, path));
    return around.some(({ isPrivate }) => !isPrivate || !existsSync(path));
  }

  /** Makes the folders for one sandbox. */
  async layers(): Promise<Layer[]> {
    const warm = this.warm();
    const layers: Layer[] = [];
    for (const { path, isEnvironment } of this.#distinct) {
      if (isEnvironment && !(warm.has(path) && this.canLayer)) continue;
      const upper = this.#upperOf(path);
      const candidates = [
        ...this.place.below.map((dir) => this.#upperOf(path, dir)),
        ...(warm.has(path) ? [path] : []),
      ];
      const lowers = candidates.filter((folder) => entriesIn(folder).length > 0);
      if (!this.canLayer && lowers.includes(path)) await this.#seed(path);
      mkdirSync(upper, { recursive: true });
      layers.push({
        path,
        upper,
        lowers: this.canLayer ? lowers : [],
        work: join(this.place.dir, "work", basename(upper)),
      });
    }
    return layers;
  }

  /** The active environments, each with the folder that holds what has been changed in it. */
  get environments(): { path: string; upper: string }[] {
    const environments = this.#distinct.filter(({ isEnvironment }) => isEnvironment);
    return environments.map(({ path }) => ({ path, upper: this.#upperOf(path) }));
  }

  /** Removes the unpacked sources, which a command could have patched. No sandbox may be running. */
  async dropUnpacked(): Promise<void> {
    for (const { path, toolchain } of this.#distinct) {
      const names = entriesIn(this.#upperOf(path)).filter(({ name }) => toolchain?.unpacked?.test(join(path, name)));
      for (const { name } of names) await removeTree(join(this.#upperOf(path), name));
    }
  }

  /** Moves what was added here to the checkout that this one was made from. No sandbox may be running. */
  async handBack(): Promise<void> {
    const [source] = this.place.below;
    if (!source) return;
    for (const { path } of this.#distinct) await moveEntries(this.#upperOf(path), this.#upperOf(path, source));
    await removeTree(this.place.dir);
  }

  get #distinct(): Cache[] {
    return [...new Map(this.toolchains.caches.map((cache) => [cache.path, cache])).values()];
  }

  #upperOf(path: string, dir = this.place.dir): string {
    return join(dir, `${basename(path)}-${digest(path).replace(/\W/g, "").slice(0, 8)}`);
  }

  async #seed(path: string): Promise<void> {
    const upper = this.#upperOf(path);
    if (entriesIn(upper).length > 0 || this.cold.has(path)) return;
    const { stdout } = await execa("du", ["-sk", path], { reject: false });
    if (!(Number.parseInt(stdout, 10) <= MAX_COPIED_KB)) return void this.cold.add(path);
    // The copy is renamed into place only when complete. The rename fails if another item finished first.
    const unfinished = `${upper}.${randomUUID()}`;
    await mkdir(this.place.dir, { recursive: true });
    if (await copyFast([path], unfinished)) await rename(unfinished, upper).catch(() => {});
    await removeTree(unfinished);
  }
}

function namesIn(folder: string, depth: number): string[] {
  return entriesIn(folder).flatMap((entry) => {
    if (!entry.isDirectory()) return entry.name;
    return depth > 1 && !NOT_THE_PROJECTS.test(entry.name) ? namesIn(join(folder, entry.name), depth - 1) : [];
  });
}

/** Each new folder moves in one step, so that no reader finds half a package. What cannot be moved is fetched again. */
async function moveEntries(from: string, to: string): Promise<void> {
  for (const entry of entriesIn(from)) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    // Go makes its folders read-only, and those cannot be moved.
    if (entry.isDirectory()) await chmod(source, (statusAt(source)?.mode ?? 0) | 0o700);
    await mkdir(to, { recursive: true });
    // Try the rename before inspecting the target, because another item may be creating the target right now.
    await rename(source, target).catch(async () => {
      if (entry.isDirectory() && statusAt(target)?.isDirectory()) await moveEntries(source, target);
    });
  }
}
