import { existsSync } from "node:fs";
import { mkdir, readdir } from "node:fs/promises";
import { hostname } from "node:os";
import { isAbsolute, join, normalize, relative } from "node:path";
import type { Env } from "../base/environment.js";
import { Stop } from "../base/errors.js";
import { removeTree } from "../base/files.js";
import { confine, isWithin } from "../base/paths.js";
import { syncChanges } from "../base/sync.js";
import { claimFolder, type FolderRecord, lastFolder, saveFolder } from "../db/folders.js";
import type { Lease } from "../db/lease.js";
import type { Job } from "../job/schema.js";
import { endCommandsIn } from "../sandbox/process.js";
import type { Session } from "../sandbox/session.js";
import { clearWay, type Log, logLoss } from "./copies/undo-losses.js";
import { Dependencies } from "./dependencies.js";
import { Guarded } from "./guarded.js";
import type { ItemCopy } from "./items/copy.js";
import { listFiles } from "./listing.js";
import { inPlace, locate, pinnedElsewhere } from "./location.js";
import type { Protection } from "./protection.js";
import { type RestoreOptions, restore, subjectsOf } from "./restore.js";
import { openSite, type Site } from "./site.js";
import { checkOut } from "./snapshots/checkout.js";
import { ensureTrees, storePack } from "./snapshots/packs.js";
import { type Change, pathsOf, Trees, withoutNotes } from "./snapshots/trees.js";

/** A thread's folder while a run holds it: its snapshots, and the record that lets a crash be undone. */
export class Workspace {
  readonly folder: string;
  readonly trees: Trees;
  readonly guarded: Guarded;
  readonly dependencies: Dependencies;
  /** Trees known to be in Postgres. Only the latest matter, so this is kept short. */
  #stored: string[] = [];
  #record: FolderRecord;
  #session: Pick<Session, "isBusy" | "endProcesses" | "close"> | undefined;
  #hasProcesses = false;

  private constructor(
    private readonly lease: Lease,
    readonly site: Site,
    private readonly log: Log,
    record: FolderRecord,
  ) {
    this.folder = site.folder;
    this.trees = new Trees(site.snapshots.git);
    this.guarded = new Guarded(site.folder);
    this.dependencies = new Dependencies(site);
    this.#record = record;
  }

  static async open(lease: Lease, job: Job, { home, env }: { home: string; env: Env }, log: Log): Promise<Workspace> {
    const { folder } = await locate(job, home, lease.thread);
    const last = await lastFolder(lease.db.query, lease.thread);
    if (pinnedElsewhere(job, home, lease.thread, last?.host)) {
      throw new Stop("failed", `This thread works in ${folder} on ${last?.host}. Resume it there, or fork it.`);
    }
    let { record, abandoned } = await claimFolder(lease, folder);
    for (const path of new Set([...abandoned, ...(last?.inFlight ? [folder] : [])])) await endCommandsIn(path);
    const elsewhere = last && (last.host !== hostname() || last.path !== folder);
    if (!inPlace(job) && (elsewhere || !existsSync(folder))) {
      // The folder is marked before it exists, or a crash would leave an empty folder that looks like a person's doing.
      record = { ...record, inFlight: true, ready: false };
      await saveFolder(lease, record);
      await mkdir(folder, { recursive: true });
    }
    const site = await openSite(job, { home, env }, lease.thread);
    const workspace = new Workspace(lease, site, site.owners ? withoutSafetyCopies(log) : log, record);
    if (!inPlace(job) && !record.ready) {
      site.copies.forgetWatched();
      site.owners?.borrowed.forget();
      await workspace.dependencies.forget();
    } else if (record.inFlight) {
      await workspace.dependencies.afterCrash();
    }
    return workspace;
  }

  /** Over an item's copy. The record is a child's own. A parent that checks merges there changes none. */
  static async inCopy(lease: Lease, copy: ItemCopy, rules: string[], log: Log, record: FolderRecord) {
    return new Workspace(lease, await copy.openSite(rules), log, record);
  }

  get record(): Readonly<FolderRecord> {
    return this.#record;
  }

  get protection(): Protection {
    return this.guarded.protection;
  }

  /** Whether processes of the model's were running at the last snapshot. The folder has then been in flight ever since. */
  get hasProcesses(): boolean {
    return this.#hasProcesses;
  }

  /** Names the sandbox whose processes may write here between calls. */
  shareWith(session: Session): void {
    this.#session = session;
  }

  async endProcesses(): Promise<void> {
    await this.#session?.endProcesses();
    this.dependencies.endCall();
    this.#hasProcesses = false;
  }

  /** The files that the model can list and search. */
  async listFiles(): Promise<string[]> {
    return (await listFiles(this.site.snapshots)).filter((path) => !this.protection.hides(path));
  }

  /** Commands see a copy at its original's path, so a path in there means the copy. */
  async resolve(path: string) {
    const { original, hidden, item } = this.site;
    const inOriginal = original && isAbsolute(path) && isWithin(original, path) && !isWithin(this.folder, path);
    const given = inOriginal ? relative(original, path) : path;
    const isShared = original && this.isShared(normalize(given));
    let resolved = await confine(isShared ? original : this.folder, hidden, given);
    if (item?.isLayered(resolved.inside))
      resolved = await confine(this.folder, hidden, await item.bringUp(resolved.inside));
    if (this.protection.hides(resolved.inside)) throw new Error(`${path} does not exist, and may not be made.`);
    return resolved;
  }

  /** Whether this path leads to a file of the owner's own, which may be read and not written. */
  isShared(path: string): boolean {
    return this.site.shared().some((shared) => isWithin(`/${shared}`, `/${path}`));
  }

  /** Picks up from snapshots that state refers to, fetching them from Postgres if this disk lacks them. */
  async resumeFrom(snapshot: string, others: string[]): Promise<void> {
    await this.fetch([...others, snapshot]);
    await this.site.snapshots.startFrom(snapshot);
  }

  /** Makes sure that this disk has these stored snapshots. The next one is stored as its difference from the last. */
  async fetch(snapshots: string[]): Promise<void> {
    this.#stored = snapshots;
    await ensureTrees(this.lease, this.trees.git, snapshots);
  }

  /** Marks the folder as being changed. Until it is settled, whatever changes in it is the call's doing. */
  async begin(call: string | null): Promise<void> {
    await this.#save({ call, inFlight: true });
  }

  /** For a call that cannot be undone. The next run takes the folder as it finds it. @param call Its name from now on. */
  leaveAsItIs(call: string): Promise<void> {
    return this.#save({ call, inFlight: false });
  }

  /** To be called before a file tool writes a file, so that a restore can take the write back. */
  async beforeWrite(path: string): Promise<void> {
    const { snapshots, copies, item } = this.site;
    // A running sandbox would go on seeing the layer as it was.
    if (item?.isLayered(path)) await this.#session?.close();
    if ((await snapshots.contents()).files.has(path) || this.#record.created.includes(path)) return;
    if (existsSync(join(this.folder, path))) return logLoss(copies, await copies.beforeEdit(path), this.log);
    const [ignored] = await snapshots.coverage.ignoredAmong([path]);
    if (ignored && !copies.watched.includes(path)) await this.#save({ created: [...this.#record.created, path] });
  }

  /**
   * Snapshots the disk, leaving the record as it is.
   * @param forced Paths to include even if git ignores them.
   */
  async take(forced: string[] = []): Promise<string> {
    return this.#take([...forced, ...(await this.protection.list(this.folder))]);
  }

  /** As `take`, but spares the search for protected files that git ignores. */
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
    this.site.copies.forgetWatched();
    this.site.owners?.borrowed.forget();
  }

  /** Takes a snapshot, and settles on it unless a process may go on writing. */
  async commit(): Promise<string> {
    // Asked first: a process that ends during the snapshot may have written after its file was read.
    this.#hasProcesses = this.#session?.isBusy ?? false;
    if (!this.#hasProcesses) this.dependencies.endCall();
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
    const { owners } = this.site;
    if (!owners) throw new Stop("failed", "The workspace does not exist on this machine.");
    await this.lease.assertHeld();
    return this.store(await owners.snapshot(like, [...forced, ...(await this.protection.list(owners.path))]));
  }

  /** A stored tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    return this.store(await this.trees.overlay(tree, changes));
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
    const { site, trees, log } = this;
    const isModels = (path: string) => this.protection.covers(path) || created.includes(path);
    await restore({ site, trees, log, isModels, begin: () => this.begin(call) }, present, target, { ...options, keep });
    await this.settle(target);
  }

  /**
   * Brings in work that was done elsewhere. The caller has made sure that no person has edited these files.
   * @param target The snapshot that the folder is at rest on, with these changes.
   */
  async bringIn(changes: Change[], target: string): Promise<void> {
    const { snapshots, copies } = this.site;
    const added = pathsOf(withoutNotes(changes).filter(({ status }) => status === "added"));
    // New files that git ignores count as the model's, so that a restore takes them back.
    const ignored = await snapshots.coverage.ignoredAmong(added);
    if (ignored.length > 0) await this.#save({ created: [...new Set([...this.#record.created, ...ignored])] });
    await this.begin(null);
    await checkOut(snapshots, target, changes, {
      removable: () => true,
      clearWay: (paths) => clearWay(copies, paths, this.log),
    });
    await this.settle(target);
  }

  async #take(forced: string[]): Promise<string> {
    // The index and the copies are on the disk, where no fence stops a run that has lost its lease.
    await this.lease.assertHeld();
    const { snapshots, copies } = this.site;
    const { files } = await snapshots.contents();
    const loss = await copies.look(!this.#record.inFlight, (path) => files.has(path));
    if (loss) await logLoss(copies, loss, this.log);
    const snapshot = await snapshots.take([...forced, ...this.#record.created], copies.lastLoss);
    await copies.keep(snapshots.unstorable.filter((path) => !copies.isWatched(path)));
    return this.store(snapshot);
  }

  /** Otherwise a power cut could take back what a call wrote, and the next run would take that for a person's edit. */
  async #syncSinceRecord(snapshot: string): Promise<void> {
    const { snapshot: recorded } = this.#record;
    // An item's copy is filled anew for each run.
    if (!recorded || this.site.item) return;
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

/** A checkout's safety copies go with it, and the owner's own files are untouched, so there is nothing to recover. */
function withoutSafetyCopies(log: Log): Log {
  return async (event) => {
    if (!["copy_kept", "moved_aside", "change_not_undone"].includes(event.type)) await log(event);
  };
}
