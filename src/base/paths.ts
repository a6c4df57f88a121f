import { lstatSync, realpathSync, type Stats } from "node:fs";
import { readlink } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { codeOf } from "./errors.js";

/** Whether `path` is `folder` or lies under it. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  return !/^\.\.(\/|$)/.test(relative(folder, path));
}

/** The folders that lead to a relative path, outermost first. */
export function foldersAbove(path: string): string[] {
  const folders: string[] = [];
  for (let end = path.indexOf("/"); end !== -1; end = path.indexOf("/", end + 1)) folders.push(path.slice(0, end));
  return folders;
}

/**
 * Gives the status of a folder's files as git sees it: a path that runs through a link does not exist. The function
 * remembers which folders are real, so it serves for one pass only.
 */
export function statusIn(folder: string): (path: string) => Stats | undefined {
  const real = new Map([[".", true]]);
  const isRealFolder = (path: string): boolean => {
    if (!real.has(path)) real.set(path, statusOf(path)?.isDirectory() === true);
    return real.get(path) === true;
  };
  const statusOf = (path: string) => {
    try {
      return isRealFolder(dirname(path)) ? lstatSync(join(folder, path), { throwIfNoEntry: false }) : undefined;
    } catch {
      return undefined;
    }
  };
  return statusOf;
}

/** Returns the file or link that stands where this path needs a folder. */
export const fileAbove = (statusOf: ReturnType<typeof statusIn>, path: string): string | undefined =>
  foldersAbove(path).find((above) => statusOf(above)?.isDirectory() === false);

/** Returns a file's status. For a deleted file, uses the nearest remaining folder, which the deletion changed. */
export const nearestStatus = (statusOf: ReturnType<typeof statusIn>, path: string): Stats | undefined =>
  [".", ...foldersAbove(path), path].map(statusOf).findLast(Boolean);

/** Resolves the links in a path that need not exist yet. A dangling link resolves to its target. */
async function realTarget(path: string): Promise<string> {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  const last = join(await realTarget(dirname(path)), basename(path));
  const link = await readlink(last).catch(() => undefined);
  if (link === undefined) return last;
  // `resolve` is not used, because it would fold a ".." in the link before the links ahead of it are followed.
  return realTarget(link.startsWith("/") ? link : `${dirname(last)}/${link}`);
}

/** Resolves a path that a model gave, and refuses one that leaves the workspace or enters a forbidden part of it. */
export async function confine(folder: string, hidden: string[], path: string) {
  if (path.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  const absolute = await realTarget(resolve(folder, path));
  if (!isWithin(folder, absolute)) throw new Error(`${path} leads outside the workspace. Use a path inside it.`);
  const inside = relative(folder, absolute);
  if (/(^|\/)\.git(\/|$)/i.test(inside) || hidden.some((part) => isWithin(join(folder, part), absolute))) {
    throw new Error(`${path} belongs to git or to Longhaul, and the file tools stay out of it.`);
  }
  return { absolute, inside };
}
