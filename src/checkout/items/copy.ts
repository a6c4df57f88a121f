import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { CLOCK_LAG_MS, copyExactly, copyFast, readJsonFile, removeTree, writeJsonFile } from "../../base/files.js";
import { confine, isWithin, statusIn } from "../../base/paths.js";
import { syncChanges } from "../../base/sync.js";
import type { Layers } from "../../sandbox/sandbox.js";
import { listUnstored, unstoredEntries } from "../aside/unstored.js";
import { SafetyCopies } from "../copies/safety-copies.js";
import { assertRoom, itemCopiesOf } from "../location.js";
import type { Item, Site } from "../site.js";
import { Coverage } from "../snapshots/coverage.js";
import { Git } from "../snapshots/git.js";
import { Snapshots } from "../snapshots/snapshots.js";
import { type Loan, lentIn, readLoan } from "./loan.js";

export const SPARE = "spare";

/** A copy is named for the lease that uses it, so that a run which has lost its lease shares none with the next. */
export const copyName = (thread: string, lease: number): string => `${encodeURIComponent(thread)}.${lease}`;

/**
 * A folder that an item is worked on or checked in. It holds nothing that a snapshot or the parent lacks, so it is
 * overwritten without care. When its run ends it is kept as a spare, and the next item then writes only what differs.
 */
export class ItemCopy implements Item {
  readonly folder: string;
  #filledAt = 0;

  private constructor(
    private readonly dir: string,
    /** Undefined on another machine than the parent's. */
    readonly loan: Loan | undefined,
  ) {
    this.folder = join(dir, "files");
  }

  /** @param user The thread that is to use it, which is a child or the parent itself. */
  static async take(home: string, parent: string, user: { thread: string; number: number }): Promise<ItemCopy> {
    await mkdir(itemCopiesOf(home, parent), { recursive: true, mode: 0o700 });
    const all = await realpath(itemCopiesOf(home, parent));
    const dir = join(all, copyName(user.thread, user.number));
    for (const name of (await readdir(all)).filter((each) => each.startsWith(SPARE))) {
      // Whoever renames it first has it.
      if (!existsSync(dir)) await rename(join(all, name), dir).catch(() => {});
    }
    await mkdir(join(dir, "files"), { recursive: true, mode: 0o755 });
    await removeTree(join(dir, "copies"));
    return new ItemCopy(dir, readLoan(home, parent));
  }

  /** The folder that holds all the copies of one parent. */
  get family(): string {
    return dirname(this.dir);
  }

  get cacheOf(): string {
    return this.loan?.folder ?? this.family;
  }

  get layers(): Layers | undefined {
    return (
      this.loan && { paths: this.loan.layered, below: this.loan.folder, scratch: join(this.dir, "copies", "layers") }
    );
  }

  /** Whether `keep` has been called on this folder, by this item or an earlier one. */
  get isSetUp(): boolean {
    return existsSync(this.#keptFile);
  }

  /** @param rules The parent's ignore rules from outside its folder, for where there is no loan. */
  async openSite(rules: string[]): Promise<Site> {
    const { folder, loan } = this;
    const git = await Git.open(join(this.dir, "git"), folder);
    if (loan) await writeFile(join(git.dir, "objects", "info", "alternates"), `${loan.objects}\n`);
    const survey = loan?.survey ?? { rules, counted: [], ignored: [], nested: [] };
    const lent = loan ? lentIn(loan).flatMap((path) => [path, `${path}/`]) : [];
    const snapshots = new Snapshots(git, new Coverage(git, survey, [], lent));
    snapshots.coverage.writeRules();
    const copies = new SafetyCopies(join(this.dir, "copies"), folder);
    return {
      folder,
      hidden: [],
      original: loan?.shownAt,
      enclosing: loan?.enclosing ?? null,
      snapshots,
      copies,
      shared: () => loan?.shared ?? [],
      item: this,
    };
  }

  /** Makes the folder hold this snapshot and what is lent, and nothing that an earlier item left. */
  async fill({ snapshots }: Site, snapshot: string, signal: AbortSignal): Promise<void> {
    const kept = readJsonFile<string[]>(this.#keptFile) ?? [];
    await snapshots.overwriteDisk(snapshot, kept).catch(async () => {
      // A command may have left a folder that git cannot enter.
      await this.#startOver();
      await snapshots.overwriteDisk(snapshot, []);
    });
    this.#filledAt = Date.now() - CLOCK_LAG_MS;
    const { loan, layers } = this;
    if (!loan || !layers) return;
    const statusOf = statusIn(this.folder);
    const missing = loan.large.filter((path) => !statusOf(path));
    await this.#copyFromParent(loan, [...loan.small.filter((path) => !statusOf(path)), ...missing], signal);
    if (missing.length > 0) await this.keep(loan.large);
    for (const [index, path] of layers.paths.entries()) {
      await mkdir(join(this.folder, path), { recursive: true });
      await mkdir(join(layers.scratch, String(index)), { recursive: true });
    }
  }

  /** The ignored files that have been written here since the folder was filled. What is lent keeps its older times. */
  async results({ snapshots }: Site): Promise<string[]> {
    const isLeftOut = (path: string) => this.loan?.shared.includes(path) || basename(path).startsWith(".env");
    const { files } = listUnstored(this.folder, await unstoredEntries(snapshots), isLeftOut);
    const statusOf = statusIn(this.folder);
    return [...files.keys()].filter(
      (path) => statusOf(path)?.isFile() && Number(statusOf(path)?.mtimeMs) >= this.#filledAt,
    );
  }

  /** Spares these paths when the folder is next filled, as they are costly to make. */
  async keep(paths: string[]): Promise<void> {
    await syncChanges(this.folder, paths);
    writeJsonFile(this.#keptFile, paths);
  }

  isLayered(path: string): boolean {
    return this.loan?.layered.some((layer) => isWithin(`/${layer}`, `/${path}`)) ?? false;
  }

  /**
   * The file tools work outside the sandbox, where a layer does not show. So a file of one is first brought into the copy.
   * @returns Its path, once the parent's links have been followed.
   */
  async bringUp(path: string): Promise<string> {
    if (!this.loan || !this.isLayered(path) || statusIn(this.folder)(path)) return path;
    const { absolute, inside } = await confine(this.loan.folder, [], path);
    if (this.isLayered(inside) && statusIn(this.loan.folder)(inside)?.isFile() && !statusIn(this.folder)(inside))
      await copyExactly(absolute, (await confine(this.folder, [], inside)).absolute);
    return inside;
  }

  async giveBack(): Promise<void> {
    // The folder may have been swept away, if its run has lost its lease.
    await rename(this.dir, join(this.family, `${SPARE}-${randomUUID()}`)).catch(() => {});
  }

  get #keptFile(): string {
    return join(this.dir, "kept.json");
  }

  async #startOver(): Promise<void> {
    for (const path of [this.#keptFile, this.folder, join(this.dir, "git", "index")]) await removeTree(path);
    await mkdir(this.folder);
  }

  async #copyFromParent({ folder: parent }: Loan, paths: string[], signal: AbortSignal): Promise<void> {
    const byFolder = new Map<string, string[]>();
    for (const path of paths.filter(statusIn(parent)))
      byFolder.set(dirname(path), [...(byFolder.get(dirname(path)) ?? []), join(parent, path)]);
    for (const [path, entries] of byFolder) {
      const { absolute } = await confine(this.folder, [], path);
      await mkdir(absolute, { recursive: true });
      if (!(await copyFast(entries, `${absolute}/`, signal))) await assertRoom(this.folder);
    }
  }
}
