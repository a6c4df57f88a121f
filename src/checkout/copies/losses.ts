import { randomBytes } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readJsonFile, writeJsonFile } from "../../base/files.js";
import { shellWord } from "../../base/text.js";

export interface LostFile {
  path: string;
  /** `edited` is by a file tool, `changed` by any other call, and `replaced` by a restore or a person. */
  how: "removed" | "edited" | "changed" | "replaced";
}

/** What one call did to files that snapshots leave out. Their earlier versions are in a folder of the same id. */
export interface Loss {
  id: string;
  /** Rises with each loss of a thread, over all its branches. */
  number: number;
  /** The loss before it on its branch. */
  parent?: string;
  files: LostFile[];
}

/**
 * The log of losses, on this machine only. A snapshot names the latest loss and says no more, so a restore can tell
 * which losses it must undo, while neither the names nor the contents of these files are in any snapshot.
 */
export class Losses {
  readonly #entries: string;

  constructor(private readonly dir: string) {
    this.#entries = join(dir, "losses");
  }

  /** A fork's snapshots name its parent's losses, so an id must not be one that another thread has used. */
  static idFor(number: number): string {
    return `${number}-${randomBytes(4).toString("hex")}`;
  }

  write(loss: Loss): void {
    mkdirSync(this.#entries, { recursive: true, mode: 0o700 });
    writeJsonFile(join(this.#entries, `${loss.id}.json`), loss);
  }

  all(): Loss[] {
    const names = existsSync(this.#entries) ? readdirSync(this.#entries) : [];
    return names.flatMap((name) => (name.endsWith(".json") && this.#read(name.replace(".json", ""))) || []);
  }

  /** The losses that lead up to `latest` and not to `earlier`, oldest first. */
  since(earlier: string | undefined, latest: string | undefined): Loss[] {
    const found: Loss[] = [];
    let [other, loss] = [this.#read(earlier), this.#read(latest)];
    while (loss && loss.id !== other?.id) {
      if (other && other.number > loss.number) other = this.#read(other.parent);
      else {
        found.push(loss);
        loss = this.#read(loss.parent);
      }
    }
    return found.reverse();
  }

  copyOf({ id }: Pick<Loss, "id">, path: string): string {
    return join(this.dir, id, path);
  }

  hasCopy(loss: Loss, path: string): boolean {
    return lstatSync(this.copyOf(loss, path), { throwIfNoEntry: false }) !== undefined;
  }

  /** A command for the owner, which writes a loss's earlier versions to a tar archive. */
  commandToGet({ id }: Loss): string {
    return `tar -cf rescued.tar -C ${shellWord(join(this.dir, id))} .`;
  }

  #read(id: string | undefined): Loss | undefined {
    return id === undefined ? undefined : readJsonFile(join(this.#entries, `${id}.json`));
  }
}
