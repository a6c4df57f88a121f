import { existsSync } from "node:fs";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { Stop } from "../base/errors.js";
import { CLOCK_LAG_MS, removeTree } from "../base/files.js";
import { statusAt } from "../base/looking.js";
import { syncChanges } from "../base/sync.js";
import { claimCopy, claimFolder, type FolderRecord, lastFolder, saveFolder } from "../db/folders.js";
import type { Lease } from "../db/lease.js";
import type { Job } from "../job/schema.js";
import type { Patterns } from "../plan/plan.js";
import { endCommandsIn } from "../sandbox/process.js";
import type { Shell } from "../sandbox/shell.js";
import { clearWay, type Log, logBackup } from "./backups/undo.js";
import type { BuiltFolders } from "./built-folders.js";
import type { Host } from "./checkout.js";
import { Checkout, openShellIn } from "./checkout.js";
import { withEnvironments } from "./environments.js";
import { Guarded } from "./guarded.js";
import { inPlace, locate, pinnedElsewhere } from "./location.js";
import { type RestoreOptions, restore, subjectsOf } from "./restore.js";
import { SavedPackages } from "./saved-packages.js";
import { takeFromPool } from "./scratch/pool.js";
import type { ScratchStorage } from "./scratch/scratch.js";
import { fillScratch, layerAround, writtenSince } from "./scratch/scratch.js";
import { subjectOf } from "./snapshots/notes.js";
import { ensureTrees, storePack } from "./snapshots/packs.js";
import { type Change, pathsOf, withoutNotes } from "./snapshots/trees.js";
import { checkOut } from "./snapshots/write-out.js";
import { openStorage, type Storage } from "./storage.js";
import { isLog } from "./unstored.js";

/** What a run must supply to open a checkout. */
export interface Holder extends Host {
  lease: Lease;
  job: Job;
  patterns: Patterns;
  log: Log;
}

/** A thread's checkout while a run holds it. Its snapshots are stored, and a record lets a crash be undone. */
export class HeldCheckout extends Checkout {
  /** Only for a folder that is worked on in place. */
  readonly savedPackages: SavedPackages | undefined;
  /** A call may have changed unsnapshotted files since they were last reset for the final checks. */
  isTouched = true;
  /** Trees known to be in Postgres and on this disk. Only the latest matter, so this is kept short. */
  #stored: string[] = [];
  #record: FolderRecord;
  #hasProcesses = false;
  #filledAt = 0;

  private constructor(
    private readonly lease: Lease,
    private readonly log: Log,
    record: FolderRecord,
    storage: Storage,
    shell: Shell,
    guarded: Guarded,
  ) {
    super(storage, shell, guarded, join(storage.scratch?.dir ?? storage.backups.dir, "scratch"));
    this.savedPackages = storage.scratch || storage.owners ? undefined : new SavedPackages(storage);
    this.#record = record;
  }

  static async open(holder: Holder): Promise<HeldCheckout> {
    const { lease, job, home, env } = holder;
    const { folder } = await locate(job, home, lease.thread);
    const last = await lastFolder(lease.db.query, lease.thread);
    if (pinnedElsewhere(job, home, lease.thread, last?.host)) {
      throw new Stop("failed", `This thread works in ${folder} on ${last?.host}. Resume it there, or fork it.`);
    }
    let { record, abandoned } = await claimFolder(lease, folder);
    for (const path of new Set([...abandoned, ...(last?.inFlight ? [folder] : [])])) await endCommandsIn(path);
    const elsewhere = last && (last.host !== hostname() || last.path !== folder);
    if (!inPlace(job) && (elsewhere || !existsSync(folder))) {
      // The record is saved before the folder is made. Otherwise a crash could leave it looking emptied by a person.
      record = { ...record, inFlight: true, ready: false };
      await saveFolder(lease, record);
      await mkdir(folder, { recursive: true });
    }
    const storage = await openStorage(job, { home, env }, lease.thread);
    const checkout = await HeldCheckout.#over(storage, record, holder);
    await removeTree(checkout.scratchDir);
    if (!inPlace(job) && !record.ready) await checkout.#forgetUnstored();
    return checkout;
  }

  /** Opens an item's checkout, which holds old files until it is filled. @param rules As for `takeFromPool`. */
  static async openForItem(holder: Holder, parent: string, rules: string[]): Promise<HeldCheckout> {
    const storage = await takeFromPool(holder.home, parent, holder.lease, rules);
    return HeldCheckout.#over(storage, await claimCopy(holder.lease, storage.folder), holder);
  }

  static async #over(storage: Storage, record: FolderRecord, holder: Holder): Promise<HeldCheckout> {
    const { lease, job, patterns, log } = holder;
    const guarded = new Guarded(storage.folder, patterns);
    const shell = await openShellIn(storage, guarded, job, holder);
    return new HeldCheckout(lease, storage.owners ? withoutBackupEvents(log) : log, record, storage, shell, guarded);
  }

  get record(): Readonly<FolderRecord> {
    return this.#record;
  }

  /** Undefined for an item, whose changes to built folders never leave its checkout. */
  get built(): BuiltFolders | undefined {
    const inFolder = this.storage.owners?.borrowed ?? this.savedPackages;
    return inFolder && withEnvironments(inFolder, this.shell.caches);
  }

  /** Whether the model had processes running at the last snapshot. If so, the folder has been in flight since. */
  get hasProcesses(): boolean {
    return this.#hasProcesses;
  }

  async endProcesses(): Promise<void> {
    await this.shell.session.endProcesses();
    this.#hasProcesses = false;
  }

  /** Fills an item's checkout. */
  async fill(snapshot: string, signal: AbortSignal): Promise<void> {
    await fillScratch(this.storage as ScratchStorage, snapshot, signal);
    this.#filledAt = Date.now() - CLOCK_LAG_MS;
  }

  /** Snapshots an item's checkout with the ignored files that were written there, which would otherwise be lost. */
  async takeWithResults(): Promise<string> {
    return this.take(await writtenSince(this.storage, this.#filledAt));
  }

  /** Picks up from snapshots that state refers to, fetching them from Postgres if this disk lacks them. */
  async resumeFrom(snapshot: string, others: string[]): Promise<void> {
    await this.fetch([...others, snapshot]);
    await this.storage.snapshots.startFrom(snapshot);
  }

  /** Makes sure that this disk has these stored snapshots. The next one is stored as its difference from the last. */
  async fetch(snapshots: string[]): Promise<void> {
    if (!snapshots.every((tree) => this.#stored.includes(tree)))
      await ensureTrees(this.lease, this.trees.git, snapshots);
    this.#stored = snapshots;
  }

  /** Marks the folder as being changed. Until it is settled, every change in it is attributed to the call. */
  async begin(call: string | null): Promise<void> {
    await this.#save({ call, inFlight: true });
  }

  /**
   * Does work that may change files, and takes a snapshot. If the work throws, or the process dies, the folder stays
   * marked as being changed.
   * @param call Names the work in the record.
   */
  async change<T>(work: () => Promise<T>, call: string | null = null): Promise<{ result: T; snapshot: string }> {
    if (call) await writeFile(this.#callMark, "");
    await this.begin(call);
    return { result: await work(), snapshot: await this.commit() };
  }

  /** The ignored files that were written since the last call began, and that no restore has put back. Logs do not count. */
  async leftByLastCall(): Promise<string[]> {
    // An item's checkout is filled anew for each run.
    const began = this.storage.scratch ? undefined : statusAt(this.#callMark)?.mtimeMs;
    const written = began === undefined ? [] : await writtenSince(this.storage, began);
    return written.filter((path) => !isLog(path) && !this.protection.hides(path));
  }

  /** This file's time is when the last call began, by the clock that dates what the call writes. */
  get #callMark(): string {
    return join(this.trees.git.dir, "call-began");
  }

  /** Tells the next run to keep the folder as it is, after an irreversible call. `call` is the call's new name. */
  leaveAsItIs(call: string): Promise<void> {
    return this.#save({ call, inFlight: false });
  }

  /** To be called before a file tool writes a file, so that a restore can take the write back. */
  async beforeWrite(path: string): Promise<void> {
    const { snapshots, backups } = this.storage;
    // A running sandbox would go on seeing the layer as it was.
    if (layerAround(this.storage, path)) await this.shell.session.close();
    if ((await snapshots.contents()).files.has(path) || this.#record.created.includes(path)) return;
    if (existsSync(join(this.folder, path))) return logBackup(backups, await backups.beforeEdit(path), this.log);
    const [ignored] = await snapshots.coverage.ignoredAmong([path]);
    if (ignored && !backups.watched.includes(path)) await this.#save({ created: [...this.#record.created, path] });
  }

  /**
   * Snapshots the disk, leaving the record as it is.
   * @param forced Paths to include even if git ignores them.
   */
  async take(forced: string[] = []): Promise<string> {
    return this.#take([...forced, ...(await this.protection.list(this.folder))]);
  }

  /** Like `take`, but skips the search for protected files that git ignores. */
  glance(): Promise<string> {
    return this.#take([]);
  }

  /** Records that the folder is at rest, and holds this snapshot. */
  async settle(snapshot: string): Promise<void> {
    if (this.#record.inFlight || this.#record.snapshot !== snapshot) await this.#save({ snapshot, inFlight: false });
  }

  /** Records that `setup` has run and left these files. */
  async markReady(snapshot: string): Promise<void> {
    await this.#save({ ready: true, first: this.#record.first ?? snapshot, snapshot, inFlight: false });
  }

  /** Empties a checkout that no state refers to, so that it can be filled anew. */
  async startOver(): Promise<void> {
    await this.#save({ ready: false, inFlight: true, first: null, snapshot: null, created: [] });
    for (const name of await readdir(this.folder)) await removeTree(join(this.folder, name));
    await this.#forgetUnstored();
  }

  /** Takes a snapshot, and settles on it unless a process may go on writing. */
  async commit(): Promise<string> {
    // This is read first, as a process that ends during the snapshot may have written to a file already read.
    this.#hasProcesses = this.shell.session.isBusy;
    const snapshot = await this.take();
    await this.#syncSinceRecord(snapshot);
    await (this.#hasProcesses ? this.#save({ snapshot }) : this.settle(snapshot));
    return snapshot;
  }

  /**
   * Snapshots the owner's folder, which this one is a checkout of.
   * @param like A snapshot whose files are covered, even those that git ignores.
   */
  async takeOwners(like?: string, forced: string[] = []): Promise<string> {
    const { owners } = this.storage;
    if (!owners) throw new Stop("failed", "The workspace does not exist on this machine.");
    await this.lease.assertHeld();
    return this.store(await owners.snapshot(like, [...forced, ...(await this.protection.list(owners.path))]));
  }

  /** A stored tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    return this.store(await this.trees.overlay(tree, changes));
  }

  /** Stores a tree like `tree`, except that the picked files are taken from `other`, or removed if it lacks them. */
  async withFilesOf(tree: string, other: string, isPicked: (path: string) => boolean): Promise<string> {
    const changes = await this.trees.diffWithNotes(tree, other);
    return this.overlay(
      tree,
      changes.filter(({ path }) => isPicked(subjectOf(path) ?? path)),
    );
  }

  /** Puts the files of `target` back. What is there now is snapshotted first, so going back never destroys work. */
  async restore(target: string, options: RestoreOptions = {}): Promise<void> {
    await this.endProcesses();
    const { inFlight, snapshot: atRest, created, call } = this.#record;
    let present = await this.take();
    const keep =
      options.keep ?? (inFlight || !atRest ? [] : subjectsOf(await this.trees.diffWithNotes(atRest, present)));
    const missing = (await this.trees.diff(present, target)).filter(({ status }) => status === "added");
    // The missing files may be on disk after all, under an ignore rule that is newer than `target`.
    if (missing.length > 0) present = await this.#take(pathsOf(missing));
    const { storage, trees, log } = this;
    const isModels = (path: string) => this.protection.covers(path) || created.includes(path);
    await restore({ storage, trees, log, isModels, begin: () => this.begin(call) }, present, target, {
      ...options,
      keep,
    });
    await this.settle(target);
  }

  /**
   * Brings in work that was done elsewhere. The caller has made sure that no person has edited these files.
   * @param target The snapshot that the folder is at rest on, with these changes.
   */
  async bringIn(changes: Change[], target: string): Promise<void> {
    const { snapshots, backups } = this.storage;
    const added = pathsOf(withoutNotes(changes).filter(({ status }) => status === "added"));
    // New files that git ignores count as the model's, so that a restore takes them back.
    const ignored = await snapshots.coverage.ignoredAmong(added);
    if (ignored.length > 0) await this.#save({ created: [...new Set([...this.#record.created, ...ignored])] });
    await this.begin(null);
    await checkOut(snapshots, target, changes, {
      removable: () => true,
      clearWay: (paths) => clearWay(backups, paths, this.log),
    });
    await this.settle(target);
  }

  /** Clears the records of unstored files when the folder is recreated, so that they do not count as removed. */
  async #forgetUnstored(): Promise<void> {
    this.storage.backups.forgetWatched();
    this.storage.owners?.borrowed.forget();
    await this.savedPackages?.forget();
  }

  async #take(forced: string[]): Promise<string> {
    // The index and the copies are on the disk, where no fence stops a run that has lost its lease.
    await this.lease.assertHeld();
    const { snapshots, backups } = this.storage;
    const { files } = await snapshots.contents();
    const backup = await backups.look(!this.#record.inFlight, (path) => files.has(path));
    if (backup) await logBackup(backups, backup, this.log);
    const snapshot = await snapshots.take([...forced, ...this.#record.created], backups.lastBackup);
    await backups.keep(snapshots.unstorable.filter((path) => !backups.isWatched(path)));
    return this.store(snapshot);
  }

  /** Syncs what a call wrote. If a power cut undid it, the next run would mistake that for a person's edit. */
  async #syncSinceRecord(snapshot: string): Promise<void> {
    const { snapshot: recorded } = this.#record;
    // An item's checkout is filled anew for each run.
    if (!recorded || this.storage.scratch) return;
    await syncChanges(this.folder, pathsOf(await this.trees.diff(recorded, snapshot)));
  }

  /** Puts a tree into Postgres, so that state may refer to it. */
  async store(tree: string): Promise<string> {
    if (!this.#stored.includes(tree)) await storePack(this.lease, this.trees, tree, this.#stored.at(-1) ?? null);
    this.#stored = [...this.#stored.filter((other) => other !== tree), tree].slice(-8);
    return tree;
  }

  async #save(change: Partial<FolderRecord>): Promise<void> {
    const record = { ...this.#record, ...change };
    await saveFolder(this.lease, record);
    this.#record = record;
  }
}

/** Drops events about backups. They are deleted with the checkout, and the owner's own files are untouched. */
function withoutBackupEvents(log: Log): Log {
  return async (event) => {
    if (!["copy_kept", "moved_aside", "change_not_undone"].includes(event.type)) await log(event);
  };
}
