import { accessSync, constants, lstatSync, realpathSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Stop } from "../base/errors.js";
import { type Git, nulTerminated } from "./git.js";
import { isWithin } from "./paths.js";
import { MAX_FILE_BYTES } from "./read.js";

const MAX_NEW_FILES = 200_000;
const MAX_NEW_BYTES = 2 * 1024 ** 3;

/** How one path differs between two trees. `mode` and `blob` describe the second. */
export interface Change {
  path: string;
  status: "added" | "changed" | "deleted";
  mode: string;
  blob: string;
}

const STATUS_BY_LETTER: Record<string, Change["status"]> = { A: "added", D: "deleted" };

export const indexInfo = (changes: Change[]) =>
  nulTerminated(changes.map(({ mode, blob, path }) => `${mode} ${blob}\t${path}`));

/** Snapshots are git trees. Nothing refers to them and nothing collects them, as only plumbing commands run here. */
export class Snapshots {
  /** The tree that the index holds, when that is known. */
  #indexed: string | undefined;

  constructor(
    readonly git: Git,
    private readonly hidden: string[],
  ) {}

  /** Makes the next snapshot cover exactly the paths of this tree, plus whatever is new and not ignored. */
  async startFrom(tree: string): Promise<void> {
    if (this.#indexed !== tree) await this.git.run(["read-tree", "--reset", tree]);
    this.#indexed = tree;
  }

  /** @param forced Paths to include even if git ignores them. */
  async take(forced: string[] = []): Promise<string> {
    const listed = await this.git.records(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
    // A name that ends in a slash is a nested repository.
    const paths = [...new Set([...listed, ...forced])].filter((path) => !path.endsWith("/"));
    if (paths.length === 0 && this.#indexed) return this.#indexed;

    const sizes = paths.map((path) => this.#storableSize(path));
    const present = paths.filter((_, index) => sizes[index] !== undefined);
    const absent = paths.filter((_, index) => sizes[index] === undefined);
    if (present.length > MAX_NEW_FILES || sizes.reduce((sum: number, size) => sum + (size ?? 0), 0) > MAX_NEW_BYTES) {
      throw new Stop(
        "failed",
        `${this.git.folder} has more than 200,000 files or 2 GB to snapshot. List the bulky folders in .gitignore.`,
      );
    }
    this.#indexed = undefined;
    await this.#updateIndex(["--force-remove"], absent);
    await this.#updateIndex(["--add", "--remove", "--replace"], present);
    this.#indexed = (await this.git.run(["write-tree"])).trim();
    return this.#indexed;
  }

  async diff(from: string, to: string): Promise<Change[]> {
    if (from === to) return [];
    const records = await this.git.records(["diff-tree", "-r", "-z", "--no-renames", from, to]);
    const changes: Change[] = [];
    for (let index = 0; index < records.length; index += 2) {
      const [, mode = "", , blob = "", letter = ""] = String(records[index]).split(" ");
      const status = STATUS_BY_LETTER[letter] ?? "changed";
      changes.push({ path: String(records[index + 1]), status, mode, blob });
    }
    return changes;
  }

  /** A tree with these changes made to it. The disk is not touched. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    if (changes.length === 0) return tree;
    const scratch = true;
    await this.git.run(["read-tree", tree], { scratch });
    await this.git.run(["update-index", "-z", "--index-info"], { scratch, input: indexInfo(changes) });
    return (await this.git.run(["write-tree"], { scratch })).trim();
  }

  /**
   * Turns the disk, which must match the snapshot just taken, into `target`. `git read-tree -u` would do this in one
   * call, but it also overwrites or deletes files that `target` merely left out.
   *
   * @param removable Whether a file may be deleted although `target`'s ignore rules cover it.
   */
  async checkOut(target: string, changes: Change[], removable: (path: string) => boolean): Promise<void> {
    this.#indexed = undefined;
    const isRules = ({ path }: Change) => basename(path) === ".gitignore";
    await this.#apply(changes.filter(isRules));

    const rest = changes.filter((change) => !isRules(change));
    const toDelete = rest.filter(({ status, path }) => status === "deleted" && !removable(path));
    const ignored = await this.git.records(["check-ignore", "-z", "--stdin", "--no-index"], {
      input: nulTerminated(toDelete.map(({ path }) => `./${path}`)),
      mayFindNothing: true,
    });
    const spared = new Set(ignored.map((path) => path.slice(2)));
    await this.#apply(rest.filter(({ path }) => !spared.has(path)));
    await this.startFrom(target);
  }

  async #apply(changes: Change[]): Promise<void> {
    const { folder } = this.git;
    for (const { path } of changes.filter(({ status }) => status === "deleted")) {
      await rm(join(folder, path), { force: true });
      for (let parent = dirname(path); parent !== "."; parent = dirname(parent)) {
        if (await rmdir(join(folder, parent)).catch(() => "not empty")) break;
      }
    }
    const writes: Change[] = [];
    for (const change of changes.filter(({ status }) => status !== "deleted")) {
      // What stands in the way of a new file is in no snapshot, being too large or a folder of ignored files.
      if (change.status === "added") await rmdir(join(folder, change.path)).catch(() => {});
      if (change.status === "changed" || !this.#stat(change.path)) writes.push(change);
    }
    if (writes.length === 0) return;
    await this.git.run(["update-index", "-z", "--index-info"], { input: indexInfo(writes) });
    await this.git.run(["checkout-index", "-z", "--force", "-u", "--stdin"], {
      input: nulTerminated(writes.map(({ path }) => path)),
    });
  }

  async #updateIndex(flags: string[], paths: string[]): Promise<void> {
    if (paths.length > 0)
      await this.git.run(["update-index", "-z", ...flags, "--stdin"], { input: nulTerminated(paths) });
  }

  /** A file's size, or undefined if a snapshot cannot hold the file. */
  #storableSize(path: string): number | undefined {
    const stats = this.hidden.some((part) => isWithin(`/${part}`, `/${path}`)) ? undefined : this.#stat(path);
    if (stats?.isSymbolicLink()) return 0;
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES) return undefined;
    try {
      accessSync(join(this.git.folder, path), constants.R_OK);
      return stats.size;
    } catch {
      return undefined;
    }
  }

  /** A path's status as git sees it: a path that runs through a link does not exist. */
  #stat(path: string) {
    const absolute = join(this.git.folder, path);
    try {
      return realpathSync.native(dirname(absolute)) === dirname(absolute) ? lstatSync(absolute) : undefined;
    } catch {
      return undefined;
    }
  }
}

export const pathsOf = (changes: Change[]): string[] => changes.map(({ path }) => path);
