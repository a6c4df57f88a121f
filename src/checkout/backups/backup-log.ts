import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readJsonFile, writeJsonFile } from "../../base/files.js";
import { statusAt } from "../../base/looking.js";
import { shellWord } from "../../base/text.js";

export interface LostFile {
  path: string;
  /** `edited` is by a file tool, `changed` by any other call, and `replaced` by a restore or a person. */
  how: "removed" | "edited" | "changed" | "replaced";
}

/** A backup of unsnapshotted files that one call changed or removed. The old versions are in a folder named `id`. */
export interface Backup {
  id: string;
  /** Increases with each backup of a thread, over all its branches. */
  number: number;
  /** The id of the previous backup on the same branch. */
  parent?: string;
  files: LostFile[];
}

/**
 * The log of backups, which exists on this machine only. A snapshot records just the id of the latest backup. A restore
 * can therefore tell which backups to put back, while no snapshot holds the names or contents of these files.
 */
export class BackupLog {
  readonly #entries: string;

  constructor(private readonly dir: string) {
    this.#entries = join(dir, "losses");
  }

  /** A fork's snapshots name its parent's backups, so ids must be unique across threads. */
  static idFor(number: number): string {
    return `${number}-${randomBytes(4).toString("hex")}`;
  }

  write(backup: Backup): void {
    mkdirSync(this.#entries, { recursive: true, mode: 0o700 });
    writeJsonFile(join(this.#entries, `${backup.id}.json`), backup);
  }

  all(): Backup[] {
    const names = existsSync(this.#entries) ? readdirSync(this.#entries) : [];
    return names.flatMap((name) => (name.endsWith(".json") && this.#read(name.replace(".json", ""))) || []);
  }

  /** Returns the backups in the history of `latest` that are not in the history of `earlier`, oldest first. */
  since(earlier: string | undefined, latest: string | undefined): Backup[] {
    const found: Backup[] = [];
    let [other, backup] = [this.#read(earlier), this.#read(latest)];
    while (backup && backup.id !== other?.id) {
      if (other && other.number > backup.number) other = this.#read(other.parent);
      else {
        found.push(backup);
        backup = this.#read(backup.parent);
      }
    }
    return found.reverse();
  }

  copyOf({ id }: Pick<Backup, "id">, path: string): string {
    return join(this.dir, id, path);
  }

  hasCopy(backup: Backup, path: string): boolean {
    return statusAt(this.copyOf(backup, path)) !== undefined;
  }

  /** Returns a command with which the owner can write a backup's files to a tar archive. */
  commandToGet({ id }: Backup): string {
    return `tar -cf rescued.tar -C ${shellWord(join(this.dir, id))} .`;
  }

  #read(id: string | undefined): Backup | undefined {
    return id === undefined ? undefined : readJsonFile(join(this.#entries, `${id}.json`));
  }
}
