import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { hostname } from "node:os";
import { isAbsolute, join, relative } from "node:path";
import type { Env } from "../base/environment.js";
import { Stop } from "../base/errors.js";
import { syncChanges } from "../base/sync.js";
import { listSome } from "../base/text.js";
import { claimFolder, type FolderRecord, lastFolder, saveFolder } from "../db/folders.js";
import type { Lease } from "../db/lease.js";
import type { Job } from "../job/schema.js";
import { endCommandsIn } from "./commands/process.js";
import type { Session } from "./commands/session.js";
import { logLoss, lookAtCopies } from "./copies/look.js";
import { clearWay, type Log } from "./copies/undo-losses.js";
import { Dependencies } from "./dependencies.js";
import { Guarded } from "./guarded.js";
import { Heartbeat } from "./heartbeat.js";
import type { ItemCopy } from "./items/copy.js";
import { listFiles } from "./listing.js";
import { inPlace, locate, pinnedElsewhere } from "./location.js";
import { confine, isWithin } from "./paths.js";
import { copyLargeFiles, snapshotsOfOriginal } from "./private-copy.js";
import type { Protection } from "./protection.js";
import { headOf } from "./repository/survey.js";
import { type RestoreOptions, restore, subjectsOf } from "./restore.js";
import { openSite, type Site } from "./site.js";
import { checkOut } from "./snapshots/checkout.js";
import { ensureTrees, storePack } from "./snapshots/packs.js";
import { type Change, pathsOf, Trees, withoutNotes } from "./snapshots/trees.js";

/** What differs from a snapshot after a call was cut off, and whose doing that may be. */
export interface Aftermath {
  changed: string[];
  /** Those that changed after the call's run was last known to be alive. */
  later: string[];
  /** That run ended in order, so the later changes are certainly a person's. */
  ended: boolean;
  headMoved: boolean;
}

/** A thread's folder while a run holds it: its snapshots, and the record that lets a crash be undone. */
export class Workspace {
  readonly folder: string;
  readonly trees: Trees;
  readonly heartbeat: Heartbeat;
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
    private readonly env: Env,
    private readonly log: Log,
    record: FolderRecord,
  ) {
    this.folder = site.folder;
    this.trees = new Trees(site.snapshots.git);
    this.heartbeat = new Heartbeat(join(site.snapshots.git.dir, "heartbeat.json"), site.folder);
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
    const workspace = new Workspace(lease, site, env, log, record);
    if (!inPlace(job) && !record.ready) {
      site.copies.forgetWatched();
      await workspace.dependencies.forget();
    } else if (record.inFlight) {
      await workspace.dependencies.afterCrash(workspace.heartbeat.lastSign()?.until ?? Date.now());
    }
    return workspace;
  }

  /** Over an item's copy. The record is a child's own. A parent that checks merges there changes none. */
  static async inCopy(lease: Lease, copy: ItemCopy, rules: string[], env: Env, log: Log, record: FolderRecord) {
    return new Workspace(lease, await copy.openSite(rules), env, log, record);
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
    let resolved = await confine(this.folder, hidden, inOriginal ? relative(original, path) : path);
    if (item?.isLayered(resolved.inside))
      resolved = await confine(this.folder, hidden, await item.bringUp(resolved.inside));
    if (this.protection.hides(resolved.inside)) throw new Error(`${path} does not exist, and may not be made.`);
    return resolved;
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
    // After a crash the dead run's heartbeat stays, or a second crash would hide a person's changes behind a newer one.
    if (!this.#record.inFlight) {
      await this.lease.assertHeld();
      this.heartbeat.start(await this.#head());
    }
    await this.#save({ call, inFlight: true });
  }

  /** Changes the name under which the last call is recorded. */
  renameCall(call: string): Promise<void> {
    return this.#save({ call });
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

  /** Fills this folder from the owner's. */
  async copyFrom(original: string): Promise<void> {
    const theirs = await snapshotsOfOriginal(this.site, original);
    const snapshot = await this.#store(await theirs.take(await this.protection.list(original)));
    const missing = await copyLargeFiles(original, this.folder, theirs.unstorable);
    await syncChanges(this.folder, theirs.unstorable);
    if (missing.length > 0) await this.log({ type: "not_in_copy", paths: listSome(missing) });
    await this.restore(snapshot);
  }

  /** A stored tree with these changes made to it. */
  async overlay(tree: string, changes: Change[]): Promise<string> {
    return this.#store(await this.trees.overlay(tree, changes));
  }

  /** Looks at what a call that was cut off has left. */
  async aftermath(snapshot: string): Promise<Aftermath> {
    const changes = await this.trees.diffWithNotes(await this.take(), snapshot);
    const changed = subjectsOf(changes);
    const sign = this.heartbeat.lastSign();
    if (!sign) return { changed, later: [], ended: false, headMoved: false };
    const headMoved = sign.head !== (await this.#head());
    return { changed, later: changed.filter(sign.isLater), ended: sign.ended === true, headMoved };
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
    const isLater = this.#record.inFlight ? (this.heartbeat.lastSign()?.isLater ?? (() => false)) : undefined;
    await lookAtCopies(copies, { isLater, inSnapshot: (path) => files.has(path) }, this.log);
    const snapshot = await snapshots.take([...forced, ...this.#record.created], copies.lastLoss);
    await copies.keep(snapshots.unstorable.filter((path) => !copies.isWatched(path)));
    return this.#store(snapshot);
  }

  /** Otherwise a power cut could take back what a call wrote, and the next run would take that for a person's edit. */
  async #syncSinceRecord(snapshot: string): Promise<void> {
    const { snapshot: recorded } = this.#record;
    // An item's copy is filled anew for each run.
    if (!recorded || this.site.item) return;
    await syncChanges(this.folder, pathsOf(await this.trees.diff(recorded, snapshot)));
  }

  /** A copy does not change with the owner's checkout. */
  async #head(): Promise<string> {
    const { enclosing, original } = this.site;
    return enclosing && original === this.folder ? headOf(enclosing, this.env) : "";
  }

  async #store(tree: string): Promise<string> {
    if (!this.#stored.includes(tree)) await storePack(this.lease, this.trees, tree, this.#stored.at(-1) ?? null);
    this.#stored = [...this.#stored.filter((other) => other !== tree), tree].slice(-8);
    return tree;
  }

  async #save(change: Partial<FolderRecord>): Promise<void> {
    const record = { ...this.#record, ...change };
    await saveFolder(this.lease, record);
    this.#record = record;
    if (!record.inFlight) this.heartbeat.stop();
  }
}
