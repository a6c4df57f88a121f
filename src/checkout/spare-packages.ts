import { readdirSync } from "node:fs";
import { join } from "node:path";
import { move, readJsonFile, removeTree, writeJsonFile } from "../base/files.js";
import { statusIn } from "../base/paths.js";
import { fingerprintOfTree } from "./aside/unstored.js";
import { isDependencyFolder } from "./built-folders.js";

export const sparePackagesOf = (gitDir: string): string => join(gitDir, "spare-packages");

/**
 * Copying installed packages is most of what a throwaway copy costs. So they are handed from one copy to the next, for
 * as long as neither they nor the workspace's have changed.
 */
export class SparePackages {
  readonly #dir: string;
  readonly #names: string[];
  readonly #originals: (string | undefined)[];
  #fingerprints: string[] = [];

  constructor(
    gitDir: string,
    workspace: string,
    private readonly copy: string,
  ) {
    this.#dir = sparePackagesOf(gitDir);
    const entries = readdirSync(workspace, { withFileTypes: true });
    this.#names = entries
      .filter((entry) => entry.isDirectory() && isDependencyFolder(entry.name))
      .map(({ name }) => name);
    this.#originals = this.#names.map((name) => fingerprintOfTree(join(workspace, name)));
  }

  /** Moves those that are still good into the copy, and returns their names. */
  async takeOut(): Promise<string[]> {
    const kept = readJsonFile<string[]>(join(this.#dir, "fingerprints.json")) ?? [];
    const now = this.#fingerprintsIn(this.#dir);
    const good = this.#names.filter((_, index) => kept.includes(String(now[index])));
    for (const name of good) await move(join(this.#dir, name), join(this.copy, name));
    await removeTree(this.#dir);
    return good;
  }

  /** To be called once the copy is filled, and before any command has run there. */
  noteCopied(): void {
    this.#fingerprints = this.#fingerprintsIn(this.copy);
  }

  async putAway(): Promise<void> {
    const inCopy = statusIn(this.copy);
    const present = this.#names.filter((name) => inCopy(name)?.isDirectory());
    for (const name of present) await move(join(this.copy, name), join(this.#dir, name));
    if (present.length > 0) writeJsonFile(join(this.#dir, "fingerprints.json"), this.#fingerprints);
  }

  #fingerprintsIn(folder: string): string[] {
    return this.#names.map(
      (name, index) => `${name} ${this.#originals[index]} ${fingerprintOfTree(join(folder, name))}`,
    );
  }
}
