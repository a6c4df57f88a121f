import { type Git, nulTerminated } from "./git.js";
import { isNote, WITHOUT_NOTES } from "./notes.js";

/* Snapshots are git trees. No ref points to them, but only plumbing commands run here, so git never prunes them. */

/** How one path differs between two trees. `mode` and `blob` describe the second. */
export interface Change {
  path: string;
  status: "added" | "changed" | "deleted";
  mode: string;
  blob: string;
  /** The blob in the first tree. */
  former?: string;
  formerMode?: string;
}

export interface ReviewedChange {
  path: string;
  status: Change["status"] | "moved";
  movedFrom?: string;
}

export const bothPathsOf = ({ path, movedFrom }: ReviewedChange): string[] => (movedFrom ? [movedFrom, path] : [path]);

export const describeChange = (change: ReviewedChange): string =>
  change.status.padEnd(8) + bothPathsOf(change).join(" -> ");

const STATUS_BY_LETTER: Record<string, Change["status"]> = { A: "added", D: "deleted" };
const TREE = "040000";

export const pathsOf = (changes: Change[]): string[] => changes.map(({ path }) => path);

export const withoutNotes = (changes: Change[]): Change[] => changes.filter(({ path }) => !isNote(path));

export const indexInfo = (changes: Pick<Change, "mode" | "blob" | "path">[]): string =>
  nulTerminated(changes.map(({ mode, blob, path }) => `${mode} ${blob}\t${path}`));

/** Compares and combines trees. The disk is not touched. */
export class Trees {
  /** The last diff is cached, as a step asks for it twice: to store it, and to say what changed. */
  #last: { from: string; to: string; objects: Change[]; changes: Change[] } | undefined;

  constructor(readonly git: Git) {}

  /** The files that differ. */
  async diff(from: string, to: string): Promise<Change[]> {
    return withoutNotes(await this.diffWithNotes(from, to));
  }

  async diffWithNotes(from: string, to: string): Promise<Change[]> {
    return from === to ? [] : (await this.#compare(from, to)).changes;
  }

  /** All objects that differ, folders too. */
  async diffOfObjects(from: string, to: string): Promise<Change[]> {
    return (await this.#compare(from, to)).objects;
  }

  /** Returns a patch for people to read, limited to `paths` if any are given. */
  patch(from: string, to: string, paths: string[] = []): Promise<string> {
    return this.#describe("--patch", from, to, paths);
  }

  /** How many lines differ in each file, as a table. */
  stat(from: string, to: string): Promise<string> {
    return this.#describe("--stat=120", from, to, []);
  }

  /** The files that differ, for people: one that was moved is listed once, by its new path. */
  async review(from: string, to: string): Promise<ReviewedChange[]> {
    const records = await this.git.records([
      "diff-tree",
      "-r",
      "-z",
      "-M",
      "--name-status",
      from,
      to,
      "--",
      WITHOUT_NOTES,
    ]);
    const changes: ReviewedChange[] = [];
    for (let index = 0; index < records.length; index += 2) {
      const [letter = "", path = ""] = records.slice(index, index + 2);
      if (letter.startsWith("R"))
        changes.push({ path: String(records[++index + 1]), status: "moved", movedFrom: path });
      else changes.push({ path, status: STATUS_BY_LETTER[letter] ?? "changed" });
    }
    return changes;
  }

  /** How many lines of each of these files were added and removed. Binary files are left out. */
  async countLines(from: string, to: string, changes: ReviewedChange[]) {
    const only = changes.flatMap(bothPathsOf).map((path) => `:(literal)${path}`);
    const numstat =
      only.length > 0 ? await this.git.run(["diff-tree", "-r", "-z", "-M", "--numstat", from, to, "--", ...only]) : "";
    // A moved file has an empty path, and then its two paths.
    const counts = [...numstat.matchAll(/(\d+|-)\t(\d+|-)\t(?:\0[^\0]+\0)?([^\0]+)\0/g)].filter(
      ([, added]) => added !== "-",
    );
    return new Map(
      counts.map(([, added, removed, path]) => [path, { added: Number(added), removed: Number(removed) }]),
    );
  }

  #describe(form: string, from: string, to: string, paths: string[]): Promise<string> {
    const only = [...paths.map((path) => `:(literal)${path}`), WITHOUT_NOTES];
    return this.git.run(["-c", "core.quotePath=false", "diff-tree", "-r", "-M", form, from, to, "--", ...only]);
  }

  /** A tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    if (changes.length === 0) return tree;
    const scratch = true;
    await this.git.run(["read-tree", tree], { scratch });
    await this.git.run(["update-index", "-z", "--index-info"], { scratch, input: indexInfo(changes) });
    return (await this.git.run(["write-tree"], { scratch })).trim();
  }

  async #compare(from: string, to: string) {
    if (this.#last?.from === from && this.#last.to === to) return this.#last;
    const records = await this.git.records(["diff-tree", "-r", "-t", "-z", "--no-renames", from, to]);
    const objects: Change[] = [];
    const changes: Change[] = [];
    for (let index = 0; index < records.length; index += 2) {
      const [formerMode, mode = "", former, blob = "", letter = ""] = String(records[index]).slice(1).split(" ");
      const change = {
        path: String(records[index + 1]),
        status: STATUS_BY_LETTER[letter] ?? "changed",
        mode,
        blob,
        former,
        formerMode,
      };
      objects.push(change);
      if (mode !== TREE && formerMode !== TREE) changes.push(change);
    }
    this.#last = { from, to, objects, changes };
    return this.#last;
  }
}
