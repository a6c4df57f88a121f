import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { hostname } from "node:os";
import { Stop } from "../base/errors.js";
import { shellWord } from "../base/text.js";
import { claimFolder, type FolderRecord, lastFolder, saveFolder } from "../db/folders.js";
import type { Lease } from "../db/lease.js";
import type { Job } from "../job/schema.js";
import { Git } from "./git.js";
import { inPlace, locate, pinnedElsewhere } from "./location.js";
import { ensureTrees, storePack } from "./packs.js";
import { confine } from "./paths.js";
import { endCommandsIn } from "./process.js";
import { Protection } from "./protection.js";
import { type Change, Snapshots } from "./snapshots.js";

/** What a restore replaced. */
export interface Rescue {
  paths: string[];
  snapshot: string;
  /** Writes the replaced files to a tar archive. */
  command: string;
}

/** A thread's folder while a run holds it: its snapshots, and the record that lets a crash be undone. */
export class Workspace {
  #protection = new Protection([]);
  /** Trees known to be in Postgres. Only the latest matter, so this is kept short. */
  #stored: string[] = [];
  #record: FolderRecord;

  private constructor(
    private readonly lease: Lease,
    readonly folder: string,
    private readonly hidden: string[],
    readonly snapshots: Snapshots,
    record: FolderRecord,
  ) {
    this.#record = record;
  }

  static async open(lease: Lease, job: Job, home: string): Promise<Workspace> {
    const { folder, hidden, gitDir } = await locate(job, home, lease.thread);
    const last = await lastFolder(lease.db.query, lease.thread);
    if (pinnedElsewhere(job, home, lease.thread, last?.host)) {
      throw new Stop("failed", `This thread works in ${folder} on ${last?.host}. Resume it there, or fork it.`);
    }
    let record = await claimFolder(lease, folder);
    if (last?.inFlight) await endCommandsIn(folder);
    const elsewhere = last && (last.host !== hostname() || last.path !== folder);
    if (!inPlace(job) && (elsewhere || !existsSync(folder))) {
      // The folder is marked before it exists, or a crash would leave an empty folder that looks like a person's doing.
      record = { ...record, inFlight: true, ready: false };
      await saveFolder(lease, record);
      await mkdir(folder, { recursive: true });
    }
    const git = await Git.open(gitDir, folder, hidden);
    return new Workspace(lease, folder, hidden, new Snapshots(git, hidden), record);
  }

  get record(): Readonly<FolderRecord> {
    return this.#record;
  }

  get protection(): Protection {
    return this.#protection;
  }

  /** Sets the patterns of the files that the model may not change. */
  protect(patterns: string[]): void {
    if (this.#protection.patterns !== patterns) this.#protection = new Protection(patterns);
  }

  resolve(path: string) {
    return confine(this.folder, this.hidden, path);
  }

  /** Picks up from snapshots that state refers to, fetching them from Postgres if this disk lacks them. */
  async resumeFrom(snapshot: string, others: string[]): Promise<void> {
    this.#stored = [...others, snapshot];
    await ensureTrees(this.lease, this.snapshots.git, this.#stored);
    await this.snapshots.startFrom(snapshot);
  }

  /** Marks the folder as being changed. Until it is settled, its contents are not to be trusted. */
  begin(call: string | null): Promise<void> {
    return this.#save({ call, inFlight: true });
  }

  /** Whether the last snapshot lacks this path. */
  async leavesOut(path: string): Promise<boolean> {
    return (await this.snapshots.git.run(["--literal-pathspecs", "ls-files", "--", path || "."])) === "";
  }

  /** Records that a file tool is about to create this file, so that it is snapshotted and restored even if ignored. */
  async noteCreated(path: string): Promise<void> {
    const { git } = this.snapshots;
    const ignored = await git.run(["check-ignore", "--no-index", `./${path}`], { mayFindNothing: true });
    if (ignored && !this.#record.created.includes(path)) await this.#save({ created: [...this.#record.created, path] });
  }

  /**
   * Snapshots the disk, leaving the record as it is.
   * @param forced Paths to include even if git ignores them.
   */
  async take(forced: string[] = []): Promise<string> {
    const always = [...this.#record.created, ...(await this.protection.list(this.folder))];
    return this.#store(await this.snapshots.take([...forced, ...always]));
  }

  /** Records that the folder is at rest, and holds this snapshot. */
  async settle(snapshot: string): Promise<void> {
    if (this.#record.inFlight || this.#record.snapshot !== snapshot) await this.#save({ snapshot, inFlight: false });
  }

  /** Records that `setup` has run and left these files. */
  async markReady(snapshot: string): Promise<void> {
    await this.#save({ ready: true, first: this.#record.first ?? snapshot, snapshot, inFlight: false });
  }

  /** Fills this folder from another one, which is only read. */
  async copyFrom(source: string, hidden: string[]): Promise<void> {
    const theirs = new Snapshots(await Git.open(this.snapshots.git.dir, source, undefined, "source"), hidden);
    await this.restore(await this.#store(await theirs.take(await this.protection.list(source))));
  }

  /** Takes a snapshot and settles on it. */
  async commit(): Promise<string> {
    const snapshot = await this.take();
    await this.settle(snapshot);
    return snapshot;
  }

  /** A stored tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    return this.#store(await this.snapshots.overlay(tree, changes));
  }

  /** Puts the files of `target` back. What is there now is snapshotted first, so going back never destroys work. */
  async restore(target: string): Promise<Rescue | undefined> {
    await this.#save({ inFlight: true });
    let present = await this.take();
    const missing = (await this.snapshots.diff(present, target)).filter(({ status }) => status === "added");
    // The missing files may be on disk after all, under an ignore rule that is newer than `target`.
    if (missing.length > 0) present = await this.take(missing.map(({ path }) => path));
    const changes = await this.snapshots.diff(present, target);
    const removable = (path: string) => this.protection.covers(path) || this.#record.created.includes(path);
    if (changes.length > 0) await this.snapshots.checkOut(target, changes, removable);
    await this.settle(target);
    if (changes.length === 0) return undefined;
    return {
      paths: changes.map(({ path }) => path),
      snapshot: present,
      command: `git --git-dir ${shellWord(this.snapshots.git.dir)} archive -o rescued.tar ${present}`,
    };
  }

  async #store(tree: string): Promise<string> {
    if (!this.#stored.includes(tree))
      await storePack(this.lease, this.snapshots.git, tree, this.#stored.at(-1) ?? null);
    this.#stored = [...this.#stored.filter((other) => other !== tree), tree].slice(-8);
    return tree;
  }

  async #save(change: Partial<FolderRecord>): Promise<void> {
    const record = { ...this.#record, ...change };
    await saveFolder(this.lease, record);
    this.#record = record;
  }
}
