import { mkdir } from "node:fs/promises";
import { isAbsolute, join, normalize, relative } from "node:path";
import type { Env } from "../base/environment.js";
import { removeTree } from "../base/files.js";
import { confine, isWithin, statusIn } from "../base/paths.js";
import type { Job } from "../job/schema.js";
import { shellOf } from "../job/shell.js";
import { ownersChecks } from "../plan/authors.js";
import type { Shell } from "../sandbox/shell.js";
import { openShell } from "../sandbox/shell.js";
import { type Neighbours, standInsFor } from "./branches/neighbours.js";
import type { Guarded } from "./guarded.js";
import { ownersPrograms, type Protection } from "./protection.js";
import { returnToPool } from "./scratch/pool.js";
import { bringUp, fillScratch, layerAround, openScratch, placeAmongNeighbours } from "./scratch/scratch.js";
import type { SharingTerms } from "./scratch/sharing.js";
import { share } from "./scratch/sharing.js";
import { Trees } from "./snapshots/trees.js";
import type { Sharing, Storage } from "./storage.js";
import { surroundingsOf } from "./storage.js";

export interface Host {
  home: string;
  env: Env;
}

interface ShareOptions extends Pick<SharingTerms, "more"> {
  /** Set if something other than commands and the file tools reads the checkout, as it would not see an overlay. */
  withoutLayers?: boolean;
}

export interface ScratchRequest extends ShareOptions {
  /** The snapshot to check out. By default, the current files are used. */
  at?: string;
  /** Commands see the hidden files. The checkout is then isolated, so nothing that they leave there leaks out. */
  showsHidden?: boolean;
  /** Commands see a commit's versions of these files outside the workspace. */
  neighbours?: Neighbours;
  signal?: AbortSignal;
}

/** A folder with the project's files, and the shell that runs commands there. All access goes through this class. */
export class Checkout {
  readonly folder: string;
  readonly trees: Trees;

  /** @param scratchDir The folder that holds this checkout's scratch checkouts. */
  constructor(
    readonly storage: Storage,
    readonly shell: Shell,
    readonly guarded: Guarded,
    protected readonly scratchDir: string,
    readonly showsHidden = false,
  ) {
    this.folder = storage.folder;
    this.trees = new Trees(storage.snapshots.git);
  }

  get protection(): Protection {
    return this.guarded.protection;
  }

  /** The files that the model can list and search: those that a snapshot would hold, and those too large for one. */
  async listFiles({ withHidden = false } = {}): Promise<string[]> {
    const { snapshots } = this.storage;
    const [{ files }, touched, added] = await Promise.all([
      snapshots.contents(),
      snapshots.touched(),
      snapshots.newFiles(),
    ]);
    const statusOf = statusIn(this.folder);
    const gone = new Set(touched.filter((path) => statusOf(path)?.isDirectory() ?? true));
    const all = [...[...files].filter((path) => !gone.has(path)), ...added].sort();
    return withHidden ? all : all.filter((path) => !this.protection.hides(path));
  }

  /** Resolves a tool's path. Commands see the checkout at the owner's path, so such paths map to the checkout. */
  async resolve(path: string) {
    const { original, hidden } = this.storage;
    const inOriginal = original && isAbsolute(path) && isWithin(original, path) && !isWithin(this.folder, path);
    const given = inOriginal ? relative(original, path) : path;
    const isShared = original && this.isShared(normalize(given));
    let resolved = await confine(isShared ? original : this.folder, hidden, given);
    if (layerAround(this.storage, resolved.inside))
      resolved = await confine(this.folder, hidden, await bringUp(this.storage, resolved.inside));
    if (!this.showsHidden && this.protection.hides(resolved.inside))
      throw new Error(`${path} does not exist, and may not be made.`);
    return resolved;
  }

  /** Whether this path leads to a file of the owner's own, which may be read and not written. */
  isShared(path: string): boolean {
    return this.storage.shared().some((shared) => isWithin(`/${shared}`, `/${path}`));
  }

  /** Returns the files and folders that this checkout shares with a scratch checkout. */
  async share({ more, withoutLayers }: ShareOptions = {}): Promise<Sharing> {
    const { sandbox, session, caches } = this.shell;
    // Two sandboxes cannot have one layer mounted at once.
    await session.close();
    const mayLayer = !withoutLayers && caches?.canLayer === true;
    return share(this.storage, { more, mayLayer, isShownInPlace: sandbox === "bubblewrap" });
  }

  /** Makes a checkout for commands whose effects must not last. The next request of the same kind reuses it. */
  async scratch({ at, showsHidden = false, neighbours, signal, ...terms }: ScratchRequest): Promise<Checkout> {
    const { storage, shell } = this;
    const isApart = showsHidden && this.protection.hidesAny;
    const dir = join(this.scratchDir, isApart ? "hidden" : "plain");
    await mkdir(dir, { recursive: true, mode: 0o700 });
    const snapshot = at ?? (await storage.snapshots.take());
    const folder = shell.sandbox ? undefined : await placeAmongNeighbours(storage, join(dir, "files"));
    const scratch = await openScratch(dir, await this.share(terms), folder);
    await fillScratch(scratch, snapshot, signal);

    // What a check leaves in a cache, such as a compiled hidden test, must not reach the model's commands.
    const caches = isApart ? await shell.caches?.apart(scratch.cache.dir, signal) : shell.caches;
    const standIns = neighbours && (await standInsFor(neighbours, join(dir, "neighbours")));
    const inScratch = shell.inScratch(
      { folder: scratch.folder, borrowed: scratch.scratch.layers, ...(standIns && { standIns }) },
      { showsHidden, caches },
    );
    return new Checkout(scratch, inScratch, this.guarded, join(dir, "scratch"), showsHidden);
  }

  /** Returns when none of its processes is left. */
  async close(): Promise<void> {
    await this.shell.session.close();
    await this.shell.caches?.handBack();
    await (this.storage.scratch ? returnToPool(this.storage.scratch.dir) : removeTree(this.scratchDir));
  }
}

/** Opens a checkout's shell, with the job's protection in force. It may lack a sandbox: see `whySandboxIsNeeded`. */
export async function openShellIn(storage: Storage, guarded: Guarded, job: Job, { home, env }: Host): Promise<Shell> {
  const shell = await openShell(shellOf(job), storage.folder, home, env, {
    readOnly: ownersPrograms(job, storage.original ?? storage.folder),
    around: {
      ...surroundingsOf(storage, guarded.protection.hidesAny),
      shared: () => storage.shared().filter((path) => !guarded.protection.hides(path)),
    },
    cache: storage.cache,
    commands: [job.setup ?? [], ownersChecks(job).flatMap(({ run }) => run ?? [])].flat(),
    masks: () => guarded.masks,
  });
  if (storage.owners) storage.owners.borrowed.isShownInPlace = shell.sandbox === "bubblewrap";
  return shell;
}
