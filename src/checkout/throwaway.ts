import { mkdir, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { copyFast, removeTree } from "../base/files.js";
import { foldersAbove, isWithin, statusIn } from "../base/paths.js";
import type { Shell } from "../sandbox/shell.js";
import { isDependencyFolder } from "./built-folders.js";
import { areSame } from "./copies/last-copies.js";
import { assertRoom } from "./location.js";
import type { Site } from "./site.js";
import { type Change, indexInfo } from "./snapshots/trees.js";
import { SparePackages } from "./spare-packages.js";

/** A whole copy of the workspace, ignored files and all, for running a check whose effects must not last. */
export class Throwaway {
  /** Runs commands in the copy. They see the hidden files. */
  readonly shell: Shell;
  #used = false;

  private constructor(
    private readonly site: Site,
    readonly folder: string,
    shell: Shell,
    cache: string | undefined,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.shell = shell.inCopy(folder, cache);
  }

  /**
   * Does the work with a copy, which is gone afterwards. One that a crash left is gone before.
   * @param name Tells apart the copies that two processes may make at once.
   */
  static async use<T>(
    { site, shell, name, signal }: { site: Site; shell: Shell; name: string; signal?: AbortSignal },
    work: (copy: Throwaway) => Promise<T>,
  ): Promise<T> {
    const root = join(site.copies.dir, `throwaway-${name}`);
    await removeTree(root);
    try {
      await mkdir(root, { recursive: true, mode: 0o700 });
      const folder = await placeAmongNeighbours(site, join(root, "files"), shell.sandbox === undefined);
      // What a check leaves in a cache, such as a compiled hidden test, must not reach the model's commands.
      const cache = shell.hidesFiles ? join(root, "cache") : undefined;
      if (cache) await copyFast([shell.cache], cache, signal);
      const copy = new Throwaway(site, folder, shell, cache, signal);
      const spares = name === "run" ? new SparePackages(site.snapshots.git.dir, site.folder, folder) : undefined;
      const reused = (await spares?.takeOut()) ?? [];
      await copy.#fill(".", (path) => !reused.includes(path));
      spares?.noteCopied();
      const result = await work(copy);
      await spares?.putAway();
      return result;
    } finally {
      await removeTree(root);
    }
  }

  /** Makes the copy the same as the workspace again, if it has been used. Installed packages are taken to be. */
  async reset(): Promise<void> {
    if (this.#used) {
      const isRenewed = (path: string) => !isDependencyFolder(path);
      for (const name of (await readdir(this.folder)).filter((each) => each !== ".git" && isRenewed(each)))
        await removeTree(join(this.folder, name));
      await this.#fill(".", isRenewed);
    }
    this.#used = true;
  }

  /** Whether these files are still as they are in the workspace. */
  async leavesAlone(paths: string[]): Promise<boolean> {
    const statusOf = statusIn(this.folder);
    for (const path of paths) {
      if (!statusOf(path) || !(await areSame(join(this.site.folder, path), join(this.folder, path)))) return false;
    }
    return true;
  }

  /** Makes changes that lead to a snapshot. */
  async apply(changes: Change[]): Promise<void> {
    for (const { path } of changes) await this.#remove(path);
    const { git } = this.site.snapshots;
    await git.emptyScratch();
    const input = indexInfo(changes.filter(({ status }) => status !== "deleted"));
    await git.run(["update-index", "-z", "--index-info"], { scratch: true, input });
    await git.run(["checkout-index", "--all", "--force", `--prefix=${this.folder}/`], { scratch: true });
  }

  /** Writes a file, or removes it. A link in its place or on its way is never followed. */
  async write(path: string, contents: string | Buffer | undefined): Promise<void> {
    const statusOf = statusIn(this.folder);
    const former = statusOf(path);
    await this.#remove(foldersAbove(path).find((folder) => statusOf(folder)?.isDirectory() === false) ?? path);
    if (contents === undefined) return;
    await mkdir(dirname(join(this.folder, path)), { recursive: true });
    await writeFile(join(this.folder, path), contents, { mode: former?.isFile() ? former.mode : undefined });
  }

  async #remove(path: string): Promise<void> {
    if (statusIn(this.folder)(path)) await rm(join(this.folder, path), { recursive: true, force: true });
  }

  /** Copies a folder's entries, but for the workspace's own `.git` and Longhaul's data. */
  async #fill(parent: string, isWanted: (path: string) => boolean): Promise<void> {
    const { folder, hidden } = this.site;
    const paths = (await readdir(join(folder, parent))).map((name) => join(parent, name));
    const wanted = paths.filter((path) => path !== ".git" && !hidden.includes(path) && isWanted(path));
    const holdsData = (path: string) => hidden.some((part) => isWithin(`/${path}`, `/${part}`));
    const whole = wanted.filter((path) => !holdsData(path)).map((path) => join(folder, path));
    await mkdir(join(this.folder, parent), { recursive: true });
    if (!(await copyFast(whole, `${join(this.folder, parent)}/`, this.signal))) await assertRoom(this.folder);
    for (const path of wanted.filter(holdsData)) await this.#fill(path, isWanted);
  }
}

/**
 * The folder for the copy. A sandbox shows it in the workspace's place. Without one, it is put among links to all that
 * lies around the workspace in its repository.
 */
async function placeAmongNeighbours({ folder, enclosing }: Site, root: string, withLinks: boolean): Promise<string> {
  if (!withLinks || !enclosing || !isWithin(enclosing.top, folder)) return root;
  const path = relative(enclosing.top, folder);
  for (const above of path ? [".", ...foldersAbove(path)] : []) {
    await mkdir(join(root, above), { recursive: true });
    for (const entry of (await readdir(join(enclosing.top, above))).map((name) => join(above, name))) {
      if (!isWithin(`/${entry}`, `/${path}`)) await symlink(join(enclosing.top, entry), join(root, entry));
    }
  }
  if (path === "") {
    await mkdir(root);
    await symlink(join(folder, ".git"), join(root, ".git"));
  }
  return join(root, path);
}
