import { mkdir, realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { Stop } from "../base/errors.js";
import { shellWord } from "../base/text.js";
import type { Lease } from "../db/lease.js";
import type { Job } from "../job/schema.js";
import { claimFolder, type FolderRecord, saveFolder } from "./folders.js";
import { Git } from "./git.js";
import { loadPacks, storePack } from "./packs.js";
import { confine, isWithin } from "./paths.js";
import { Protection } from "./protection.js";
import { type Change, Snapshots } from "./snapshots.js";

/** What a restore replaced. */
export interface Rescue {
  paths: string[];
  /** Writes the replaced files to a tar archive. */
  command: string;
}

/** Thread ids come from API clients too, so one is never used as a path as it is. */
const fileName = (thread: string) => encodeURIComponent(thread).replaceAll(".", "%2E");

export const folderOf = (job: Job, home: string, thread: string): string =>
  job.workspace.path ?? join(home, "workspaces", fileName(thread));

/** A thread's folder while it holds it: its snapshots, and the record that lets a crash be undone. */
export class Workspace {
  protection = new Protection([]);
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
    const path = folderOf(job, home, lease.thread);
    await mkdir(job.workspace.path ? home : path, { recursive: true, mode: 0o700 });
    const folder = await realpath(path).catch(() => {
      throw new Stop("failed", `The workspace ${path} does not exist on this machine.`);
    });
    const data = await realpath(home);
    const hidden = isWithin(folder, data) ? [relative(folder, data)] : [];
    const record = await claimFolder(lease, folder);
    const git = await Git.open(join(data, "snapshots", `${fileName(lease.thread)}.git`), folder, hidden);
    return new Workspace(lease, folder, hidden, new Snapshots(git, hidden), record);
  }

  get record(): Readonly<FolderRecord> {
    return this.#record;
  }

  resolve(path: string) {
    return confine(this.folder, this.hidden, path);
  }

  /** Picks up from snapshots that state refers to, fetching them from Postgres if this disk lacks them. */
  async resumeFrom(snapshot: string, others: string[]): Promise<void> {
    const { git } = this.snapshots;
    const trees = [...others, snapshot];
    const found = await git.run(["cat-file", "--batch-check"], { input: `${trees.join("\n")}\n` });
    if (found.includes("missing")) await loadPacks(this.lease, git);
    this.#stored = trees;
    await this.snapshots.startFrom(snapshot);
  }

  /** Marks the folder as being changed. Until the next `commit` or `restore`, its contents are not to be trusted. */
  begin(call: string): Promise<void> {
    return this.#save({ call, inFlight: true });
  }

  /** Records that a file tool is about to create this file, so that it is snapshotted and restored even if ignored. */
  async noteCreated(path: string): Promise<void> {
    const { git } = this.snapshots;
    const ignored = await git.run(["check-ignore", "--no-index", `./${path}`], { mayFindNothing: true });
    if (ignored && !this.#record.created.includes(path)) await this.#save({ created: [...this.#record.created, path] });
  }

  /** Snapshots the disk and makes that the folder's state. */
  async commit(forced: string[] = []): Promise<string> {
    const snapshot = await this.#take(forced);
    await this.#save({ snapshot, inFlight: false });
    return snapshot;
  }

  /** A stored tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    return this.#store(await this.snapshots.overlay(tree, changes));
  }

  /** Puts the files of `target` back. What is there now is snapshotted first, so going back never destroys work. */
  async restore(target: string): Promise<Rescue | undefined> {
    await this.#save({ inFlight: true });
    let present = await this.#take([]);
    const missing = (await this.snapshots.diff(present, target)).filter(({ status }) => status === "added");
    // These may be on disk after all, under an ignore rule that is newer than `target`.
    if (missing.length > 0) present = await this.#take(missing.map(({ path }) => path));
    const changes = await this.snapshots.diff(present, target);
    const removable = (path: string) => this.protection.covers(path) || this.#record.created.includes(path);
    if (changes.length > 0) await this.snapshots.checkOut(target, changes, removable);
    await this.#save({ snapshot: target, inFlight: false });
    if (changes.length === 0) return undefined;
    return {
      paths: changes.map(({ path }) => path),
      command: `git --git-dir ${shellWord(this.snapshots.git.dir)} archive -o rescued.tar ${present}`,
    };
  }

  async #take(forced: string[]): Promise<string> {
    const always = [...this.#record.created, ...(await this.protection.list(this.folder))];
    return this.#store(await this.snapshots.take([...forced, ...always]));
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
