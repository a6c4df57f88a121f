import { existsSync, realpathSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Env } from "../base/environment.js";
import { readJsonFile, writeJsonFile } from "../base/files.js";
import { foldersAbove } from "../base/paths.js";
import type { Job } from "../job/schema.js";
import type { BorrowedFolder, Surroundings } from "../sandbox/policy.js";
import type { CachePlace } from "../sandbox/toolchains/caches.js";
import { Borrowed } from "./aside/borrowed.js";
import { OwnersFolder } from "./aside/owners-folder.js";
import { Backups } from "./backups/backups.js";
import { gitDirOf, hiddenIn, locate, replacedOf } from "./location.js";
import type { Survey } from "./repository/survey.js";
import { type Enclosing, findEnclosing, survey } from "./repository/survey.js";
import { isPrivateKey } from "./secrets/files.js";
import { Coverage, findNested } from "./snapshots/coverage.js";
import { Git } from "./snapshots/git.js";
import { Snapshots } from "./snapshots/snapshots.js";
import { type Change, Trees } from "./snapshots/trees.js";

/** A thread's folder on this machine, and all that Longhaul keeps about it there. */
export interface Storage {
  folder: string;
  /** Longhaul's own folders inside `folder`. */
  hidden: string[];
  /** The owner's folder: this one, or the one that it is a copy of. Undefined if there is none on this machine. */
  original: string | undefined;
  enclosing: Enclosing | null;
  snapshots: Snapshots;
  backups: Backups;
  cache: CachePlace;
  /** Set if the folder is a checkout of the owner's. */
  owners?: OwnersFolder;
  /** The paths that are too large to copy. Commands and tools see the owner's own, read-only. */
  shared(): readonly string[];
  /** Set if the folder is a scratch checkout. */
  scratch?: { dir: string; sharing: Sharing; layers: BorrowedFolder[] };
}

/** The shared folders and settings that a scratch checkout takes from its source checkout, beside a snapshot. */
export interface Sharing extends Pick<Storage, "original" | "enclosing"> {
  /** The git objects of the source checkout's snapshots. Undefined if the source is on another machine. */
  objects?: string;
  survey: Survey;
  /** The folders in which the source checkout's commands have added to caches. */
  cacheDirs: string[];
  copied: SharedPath[];
  layered: SharedPath[];
  shared: readonly string[];
  /** The shared paths that stay out of snapshots even if the ignore rules change. Empty folders are not included. */
  barred: string[];
  /** Commands see the scratch checkout at the original's path. */
  isShownInPlace: boolean;
}

/** A file or a folder that no snapshot holds. */
export interface SharedPath {
  path: string;
  from: string;
  /** Set for a large file or folder, whose copy is reused for as long as neither side has changed. */
  fingerprint?: string;
}

/**
 * The repository is looked for only once for a thread. A `git init` in the workspace would otherwise cut it off from
 * the rules above it. The rules are kept for when the repository is out of reach, as it is for a fork.
 */
interface Origin {
  enclosing: Enclosing | null;
  rules: string[];
}

const originFile = (gitDir: string) => join(gitDir, "origin.json");

/** Lists the owner's ignored files. A rewind needs the list even after the thread's checkout has been deleted. */
const ignoredFile = (gitDir: string) => join(gitDir, "ignored.json");
const readIgnored = (gitDir: string) => readJsonFile<string[]>(ignoredFile(gitDir)) ?? [];

/** Keeps these paths out of every later snapshot, whatever becomes of the rules that ignore them. */
export function barForGood({ snapshots, backups, owners }: Storage, ignored: string[]): void {
  const { coverage, git } = snapshots;
  backups.rememberIgnored(ignored);
  coverage.bar(ignored);
  owners?.snapshots.coverage.bar(ignored);
  if (owners) writeJsonFile(ignoredFile(git.dir), [...new Set([...readIgnored(git.dir), ...ignored])]);
}

/** @param index The name of a separate index file, which any caller that does not own the thread must give. */
export async function openStorage(
  job: Job,
  { home, env }: { home: string; env: Env },
  thread: string,
  index?: string,
): Promise<Storage> {
  const { folder, hidden, gitDir, copiesDir, cacheDir, data } = await locate(job, home, thread);
  const git = await Git.open(gitDir, folder, index);
  const { path } = job.workspace;
  const original = path !== undefined && existsSync(path) ? realpathSync(path) : undefined;
  const surveyed = original ?? folder;
  const own = hiddenIn(surveyed, data);
  const lister = await Git.open(gitDir, surveyed, `survey-${index ?? "run"}`);

  const known = readJsonFile<Origin>(originFile(gitDir));
  let enclosing = known ? known.enclosing : await (original ? findEnclosing(original, env) : null);
  if (!original || (enclosing && !existsSync(join(enclosing.gitDir, "HEAD")))) enclosing = null;
  const found = await survey(surveyed, enclosing, env, (rules) => findNested(lister, rules, own));
  found.owner = { path: original, reveal: job.workspace.reveal };
  if (!enclosing) found.rules = known?.rules ?? [];
  writeJsonFile(originFile(gitDir), { enclosing: known?.enclosing ?? enclosing, rules: found.rules } satisfies Origin);

  const backups = new Backups(copiesDir, folder);
  const snapshots = new Snapshots(git, new Coverage(git, found, own, [...backups.ignored, ...readIgnored(gitDir)]));
  snapshots.coverage.writeRules();
  const storage = { folder, hidden, original, enclosing, snapshots, backups, cache: { dir: cacheDir, below: [] } };
  if (!original || original === folder) return { ...storage, shared: () => [] };

  const ownersGit = await Git.open(gitDir, original, index ? `source-${index}` : "source");
  const theirs = new Snapshots(ownersGit, snapshots.coverage.over(ownersGit));
  const isPrivate = (path: string) =>
    own.includes(path) || (isPrivateKey(join(original, path)) && theirs.isWithheld(path));
  const borrowed = new Borrowed(snapshots, theirs, backups, isPrivate);
  snapshots.coverage.bar(borrowed.shared.flatMap((path) => [path, `${path}/`]));
  const owners = new OwnersFolder(theirs, borrowed, folder, replacedOf(data, thread));
  return { ...storage, owners, shared: () => borrowed.shared };
}

/**
 * How the disk differs from a snapshot, for whoever does not own the thread.
 * @param forced Paths to include even if git ignores them.
 */
export async function changesOnDisk(
  { snapshots }: Storage,
  snapshot: string,
  forced: string[] = [],
): Promise<Change[]> {
  await snapshots.git.borrowIndex();
  await snapshots.startFrom(snapshot);
  return new Trees(snapshots.git).diff(snapshot, await snapshots.take(forced));
}

/** Gives a fork the ignore rules that its parent has from the owner's repository. */
export async function inheritRules(home: string, parent: string, fork: string): Promise<void> {
  const { rules } = readJsonFile<Origin>(originFile(gitDirOf(home, parent))) ?? {};
  if (!rules?.length) return;
  await mkdir(gitDirOf(home, fork), { recursive: true, mode: 0o700 });
  writeJsonFile(originFile(gitDirOf(home, fork)), { enclosing: null, rules } satisfies Origin);
}

/** If no sandbox mounts the owner's repository in the checkout, writes a `.git` file that points to it. */
export async function linkRepository({ folder, original, enclosing, owners }: Storage): Promise<void> {
  if (!owners || owners.borrowed.isShownInPlace || !enclosing || enclosing.top !== original) return;
  await writeFile(join(folder, ".git"), `gitdir: ${enclosing.gitDir}\n`);
}

/** The `.git` of each repository in the workspace, relative to it. */
export const nestedGits = ({ snapshots }: Storage): string[] =>
  snapshots.coverage.survey.nested.map((folder) => `${folder}/.git`);

/** What the sandbox is to show around the workspace. */
export function surroundingsOf(storage: Storage, hidesFiles: boolean): Surroundings {
  const { folder, original = folder, enclosing, scratch } = storage;
  const above = foldersAbove(original).map((path) => `${path}/.git`);
  return {
    repository: enclosing ? [enclosing.top, enclosing.commonDir] : [],
    shownAt: original,
    shared: storage.shared,
    history: hidesFiles ? [...new Set([...above, ...(enclosing ? [enclosing.commonDir] : [])])] : undefined,
    gits: [".git", ...nestedGits(storage)],
    borrowed: scratch?.layers,
  };
}
