import { existsSync } from "node:fs";
import { mkdir, realpath, statfs } from "node:fs/promises";
import { hostname } from "node:os";
import { join, relative } from "node:path";
import { Stop } from "../base/errors.js";
import { isWithin } from "../base/paths.js";
import type { Job } from "../job/schema.js";

/** Thread ids come from API clients too, so one is never used as a path as it is. */
const fileName = (thread: string) => encodeURIComponent(thread).replaceAll(".", "%2E");

/** The folder that a job works in directly. Without one, a thread gets a private folder. */
export const inPlace = ({ workspace }: Job): string | undefined =>
  workspace.isolation === "none" ? workspace.path : undefined;

/** The folder that a job's work lands in when it is complete. Until then the job works in a checkout of it. */
export const landsIn = ({ workspace }: Job): string | undefined =>
  workspace.isolation === "merge" ? workspace.path : undefined;

/** The owner's folder, if the work ends up in it. */
export const homeOfWork = (job: Job): string | undefined => inPlace(job) ?? landsIn(job);

export const privateFolder = (home: string, thread: string): string => join(home, "workspaces", fileName(thread));

export const folderOf = (job: Job, home: string, thread: string): string => inPlace(job) ?? privateFolder(home, thread);

export const gitDirOf = (home: string, thread: string): string => join(home, "snapshots", `${fileName(thread)}.git`);

/** Where snapshots are fetched to be looked at, on a machine on which the thread has not worked. */
export const viewDirOf = (home: string, thread: string): string => join(home, "snapshots", `${fileName(thread)}.view`);

export const copiesOf = (home: string, thread: string): string => join(home, "copies", fileName(thread));

/** What the thread's commands have added to the owner's caches. */
export const cachesOf = (home: string, thread: string): string => join(home, "cache", fileName(thread));

/** The ignored and large files that a landing has replaced in the owner's folder. */
export const replacedOf = (home: string, thread: string): string => join(home, "replaced", fileName(thread));

/** The folder that holds the checkouts of a thread's items. */
export const itemCopiesOf = (home: string, thread: string): string => join(home, "items", fileName(thread));

export function realFolder(path: string): Promise<string> {
  return realpath(path).catch(() => {
    throw new Stop("failed", `The workspace ${path} does not exist on this machine.`);
  });
}

/** Longhaul's home relative to a folder, if it lies in there. */
export const hiddenIn = (folder: string, home: string): string[] =>
  isWithin(folder, home) ? [relative(folder, home)] : [];

/** The real paths of a thread's files, snapshots and backups. A private folder need not exist yet. */
export async function locate(job: Job, home: string, thread: string) {
  await mkdir(home, { recursive: true, mode: 0o700 });
  const data = await realpath(home);
  const own = inPlace(job);
  const folder = own ? await realFolder(own) : folderOf(job, data, thread);
  return {
    folder,
    hidden: hiddenIn(folder, data),
    data,
    gitDir: gitDirOf(data, thread),
    copiesDir: copiesOf(data, thread),
    cacheDir: cachesOf(data, thread),
  };
}

const NEARLY_FULL_BYTES = 64 * 1024;

/**
 * Throws if the disk is full. It is called after a failure: a full disk is no fault of the model's, and no attempt
 * should be spent on it.
 */
export async function assertRoom(folder: string): Promise<void> {
  const { bavail, blocks, bsize } = await statfs(folder);
  if (blocks > 0 && bavail * bsize < NEARLY_FULL_BYTES) {
    throw new Stop("failed", `The disk that holds ${folder} is full. Free some space, and resume.`);
  }
}

/**
 * Whether a thread that works on the owner's folder is pinned to another machine. Laptops and containers change their
 * hostnames, so a machine that holds the thread's snapshots counts as the same machine.
 */
export const pinnedElsewhere = (job: Job, home: string, thread: string, host = hostname()): boolean =>
  homeOfWork(job) !== undefined && host !== hostname() && !existsSync(gitDirOf(home, thread));

/** Where another agent keeps its settings and sessions. @param copies The folder of a checkout's backups. */
export const agentsFolder = (copies: string): string => join(copies, "agent");
