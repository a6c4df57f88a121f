import { accessSync, constants, existsSync, type Stats } from "node:fs";
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { Stop } from "../../base/errors.js";
import { removeTree } from "../../base/files.js";
import { foldersAbove, statusIn } from "../../base/paths.js";
import { MAX_FILE_BYTES } from "../read.js";
import { ruleForPath } from "../repository/ignore-rules.js";
import { withheldIn } from "../secrets/withheld.js";
import type { Coverage } from "./coverage.js";
import { type Git, nulTerminated } from "./git.js";
import * as notes from "./notes.js";
import { indexInfo } from "./trees.js";

const MAX_NEW_FILES = 200_000;
const MAX_NEW_BYTES = 2 * 1024 ** 3;

/** Git compares times to the second, so it misses a `chmod` of a file that changed this recently. */
const RECENT_MS = 1100;
const MAX_RECENT = 1000;

/** What an index holds. */
interface Contents {
  files: Set<string>;
  /** The blob of each note, by its path. */
  notes: Map<string, string>;
}

/** Takes snapshots of a folder. Git's index remembers each file's size and times, so only what changed is read. */
export class Snapshots {
  /** The tree that the index holds, when that is known. */
  #indexed: string | undefined;
  #contents: Contents | undefined;
  /** Files whose mode is checked again even if git reports no change. */
  #recent: string[] = [];
  /** Which files an earlier run had as recent is not known, so the first snapshot reads every mode. */
  #isFirst = true;
  #unstorable: string[] = [];
  readonly #blobs = new Map<string, string>();
  /** Whether a file is left out because it holds secrets. */
  readonly isWithheld: (path: string) => boolean;

  constructor(
    readonly git: Git,
    readonly coverage: Coverage,
  ) {
    this.isWithheld = withheldIn(git.folder, coverage.survey);
  }

  /** The files that the last snapshot should have held, but that are too large, unreadable or secret. */
  get unstorable(): readonly string[] {
    return this.#unstorable;
  }

  /** Makes the next snapshot cover exactly the paths of this tree, plus whatever is new and not ignored. */
  async startFrom(tree: string): Promise<void> {
    if (this.#indexed === tree) return;
    this.forget();
    // Git would see no reason to look again at a file that differs from the tree only in its mode.
    const notesThatDiffer = await this.git.records([
      "diff-index",
      "--cached",
      "-z",
      "--name-only",
      tree,
      "--",
      notes.NOTES,
    ]);
    this.recheckModes(notesThatDiffer.flatMap((path) => notes.subjectOf(path) ?? []));
    await this.git.run(["read-tree", "--reset", tree]);
    this.#indexed = tree;
  }

  /**
   * Makes the folder hold exactly this tree, and backs up nothing. Use it only on a disposable folder.
   * @param spared Paths to leave as they are.
   */
  async overwriteDisk(tree: string, spared: string[]): Promise<void> {
    const { git } = this;
    this.forget();
    await git.run(["read-tree", "--reset", "-u", tree]);
    await git.run(["clean", "-ffdxq", ...spared.flatMap((path) => ["-e", ruleForPath(path)])]);
    await removeTree(join(git.folder, notes.NOTES));
    this.#indexed = tree;
    const statusOf = statusIn(git.folder);
    for (const [note, blob] of (await this.contents()).notes) {
      const [path, mode] = [notes.subjectOf(note), notes.modeIn(blob)];
      // A merge can leave a note whose file is gone.
      if (path && mode !== undefined && statusOf(path)?.isFile()) await chmod(join(git.folder, path), mode);
    }
  }

  /** Has the next snapshot read these files' modes, even if git reports no change. */
  recheckModes(paths: string[]): void {
    this.#recent = [...this.#recent, ...paths];
  }

  /** To be called before anything else changes the index. */
  forget(): void {
    this.#indexed = undefined;
    this.#contents = undefined;
  }

  /** What the last snapshot holds. */
  async contents(): Promise<Contents> {
    if (this.#contents) return this.#contents;
    const contents: Contents = { files: new Set(), notes: new Map() };
    for (const record of await this.git.records(["ls-files", "-z", "--stage"])) {
      const path = record.slice(record.indexOf("\t") + 1);
      if (notes.isNote(path)) contents.notes.set(path, String(record.split(" ", 2)[1]));
      else contents.files.add(path);
    }
    this.#contents = contents;
    return contents;
  }

  /** Returns the id of the backup that the last snapshot names. */
  async lastBackup(): Promise<string | undefined> {
    for (const path of (await this.contents()).notes.keys()) {
      const id = notes.backupNamedBy(path);
      if (id) return id;
    }
    return undefined;
  }

  /** The files on disk that belong in a snapshot, and are not in the last one. */
  async newFiles(forced: string[] = []): Promise<string[]> {
    const [{ files }, untracked] = await Promise.all([this.contents(), this.coverage.untracked()]);
    const isNew = (path: string) => !files.has(path) && existsSync(join(this.git.folder, path));
    return [
      ...new Set([
        ...untracked,
        ...this.coverage.survey.counted.filter(isNew),
        ...forced.filter((path) => !files.has(path)),
      ]),
    ];
  }

  /** The files of the last snapshot that may have changed or gone. */
  touched(): Promise<string[]> {
    return this.git.records(["diff-files", "-z", "--name-only", "--", notes.WITHOUT_NOTES]);
  }

  /**
   * @param forced Paths to include even if git ignores them.
   * @param lastBackup The id of the backup that the snapshot is to name. By default, the last snapshot's id is kept.
   */
  async take(forced: string[] = [], lastBackup?: string): Promise<string> {
    const contents = await this.contents();
    if (this.#isFirst) this.recheckModes([...contents.files]);
    this.#isFirst = false;
    const [touched, added] = await Promise.all([this.touched(), this.newFiles(forced)]);
    const { stored, dropped, modes } = this.#examine([...new Set([...touched, ...added])], contents);
    const wanted = new Map<string, string | undefined>([[notes.FORMAT_NOTE, ""], ...modes]);
    if (lastBackup) {
      const former = await this.lastBackup();
      if (former) wanted.set(notes.backupNote(former), undefined);
      wanted.set(notes.backupNote(lastBackup), "");
    }
    const noted = await this.#changedNotes(wanted, contents);
    if (stored.length + dropped.length + noted.length === 0 && this.#indexed) return this.#indexed;

    this.forget();
    if (noted.length > 0) await this.git.run(["update-index", "-z", "--index-info"], { input: indexInfo(noted) });
    await this.#updateIndex(["--force-remove"], dropped);
    await this.#updateIndex(["--add", "--remove", "--replace"], stored);
    this.#indexed = (await this.git.run(["write-tree"])).trim();

    for (const path of dropped) contents.files.delete(path);
    for (const path of stored) contents.files.add(path);
    for (const { path, mode, blob } of noted) {
      if (mode === "0") contents.notes.delete(path);
      else contents.notes.set(path, blob);
    }
    this.#contents = contents;
    return this.#indexed;
  }

  /** Sorts paths into those to store and those to drop, and says what the notes on their modes should be. */
  #examine(paths: string[], { files }: Contents) {
    const stored: string[] = [];
    const dropped: string[] = [];
    const modes = new Map<string, string | undefined>();
    const recent: string[] = [];
    const statusOf = statusIn(this.git.folder);
    const noteMode = (path: string, stats: Stats | undefined) => {
      modes.set(notes.fileModeNote(path), stats?.isFile() ? unusualMode(stats) : undefined);
      if (stats && Date.now() - stats.ctimeMs < RECENT_MS && recent.length < MAX_RECENT) recent.push(path);
    };
    for (const path of this.#recent) if (files.has(path)) noteMode(path, statusOf(path));

    let bytes = 0;
    this.#unstorable = [];
    for (const path of paths) {
      const stats = statusOf(path);
      const storable = stats !== undefined && this.#isStorable(path, stats);
      noteMode(path, storable ? stats : undefined);
      if (storable) stored.push(path);
      else if (files.has(path)) dropped.push(path);
      // A name that is not UTF-8 arrives with replacement characters, and so seems not to exist.
      if (!storable && (stats?.isFile() || path.includes("\ufffd"))) this.#unstorable.push(path);
      if (storable) bytes += stats.size;
      if (stored.length > MAX_NEW_FILES || bytes > MAX_NEW_BYTES) {
        throw new TooBulky(this.git.folder);
      }
    }
    for (const folder of new Set([...stored, ...dropped].flatMap(foldersAbove))) {
      const stats = statusOf(folder);
      modes.set(notes.folderModeNote(folder), stats?.isDirectory() ? unusualMode(stats) : undefined);
    }
    this.#recent = recent;
    return { stored, dropped, modes };
  }

  #isStorable(path: string, stats: Stats): boolean {
    if (stats.isSymbolicLink()) return true;
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES || this.isWithheld(path)) return false;
    try {
      accessSync(join(this.git.folder, path), constants.R_OK);
      return true;
    } catch {
      return false;
    }
  }

  /** The index entries that make the notes say what is wanted. Mode "0" removes an entry. */
  async #changedNotes(wanted: Map<string, string | undefined>, contents: Contents) {
    const entries: { path: string; mode: string; blob: string }[] = [];
    for (const [path, text] of wanted) {
      const present = contents.notes.get(path);
      if (text === undefined) {
        if (present) entries.push({ path, mode: "0", blob: present });
      } else if (present !== notes.blobIdOf(text)) {
        entries.push({ path, mode: "100644", blob: await this.#blob(text) });
      }
    }
    return entries;
  }

  async #blob(text: string): Promise<string> {
    const blob =
      this.#blobs.get(text) ?? (await this.git.run(["hash-object", "-w", "--stdin"], { input: text })).trim();
    this.#blobs.set(text, blob);
    return blob;
  }

  async #updateIndex(flags: string[], paths: string[]): Promise<void> {
    if (paths.length > 0)
      await this.git.run(["update-index", "-z", ...flags, "--stdin"], { input: nulTerminated(paths) });
  }
}

function unusualMode(stats: Stats): string | undefined {
  const mode = stats.mode & 0o777;
  return mode === notes.usualMode((mode & 0o100) !== 0) ? undefined : notes.modeText(mode);
}

export class TooBulky extends Stop {
  constructor(folder: string) {
    super("failed", `${folder} has more than 200,000 files or 2 GB to snapshot. List the bulky folders in .gitignore.`);
  }
}
