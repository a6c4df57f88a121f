import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { basename, join } from "node:path";
import { namesAt, statusAt } from "../base/looking.js";
import { isBuiltFolder, isToolCache } from "./built-folders.js";
import type { Snapshots } from "./snapshots/snapshots.js";

/* What a folder holds beside its snapshot: ignored files, large ones and empty folders. */

export const FOLDER = "folder";

/** Tools recreate these files themselves, so they are neither copied nor delivered. */
export const isDisposable = (path: string): boolean =>
  /^(__pycache__|\.(pytest|mypy|ruff)_cache|\.DS_Store)$/.test(basename(path));

const isNeverCopied = (path: string) => isDisposable(path) || basename(path) === ".git";

/** Every test run and server writes logs, and those are nobody's work. */
export const isLog = (path: string): boolean => /\.log$|(^|\/)logs?\//.test(path);

export interface Unstored {
  /** The fingerprint of each file and folder that is not inside a built folder. */
  files: Map<string, string>;
  /** The folders that can be installed or built again, such as `node_modules` and `dist`. */
  built: string[];
}

/** Returns a fingerprint that changes whenever the file does, or undefined if there is no such file. */
export function fingerprintOf(stats: Stats | undefined): string | undefined {
  return stats && (stats.isDirectory() ? FOLDER : `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`);
}

/** Returns a fingerprint that changes whenever a file in the folder does, ignoring the caches of tools. */
export function fingerprintOfTree(top: string): string | undefined {
  const hash = createHash("sha256");
  const visit = (path: string) => {
    const stats = statusAt(path);
    if (!stats?.isDirectory()) return void hash.update(`${path.slice(top.length)} ${fingerprintOf(stats)}\n`);
    for (const name of namesAt(path)) if (!isToolCache(name)) visit(join(path, name));
  };
  visit(top);
  return statusAt(top) && hash.digest("base64url");
}

/** The outermost paths that the last snapshot does not hold. */
export async function unstoredEntries({ git }: Snapshots): Promise<string[]> {
  const listed = await git.records(["ls-files", "-z", "--others", "--directory"]);
  return listed.map((path) => path.replace(/\/$/, "")).filter((path) => !isNeverCopied(path));
}

/** @param isLeftOut A folder that is left out is not entered. */
export function listUnstored(folder: string, entries: string[], isLeftOut: (path: string) => boolean): Unstored {
  const found: Unstored = { files: new Map(), built: [] };
  const visit = (path: string) => {
    const stats = statusAt(join(folder, path));
    if (!stats || isNeverCopied(path) || isLeftOut(path)) return;
    const names = stats.isDirectory() ? namesAt(join(folder, path)) : [];
    if (isBuiltFolder(path, stats, names)) return void found.built.push(path);
    if (stats.isFile() || stats.isSymbolicLink() || stats.isDirectory())
      found.files.set(path, String(fingerprintOf(stats)));
    for (const name of names) visit(`${path}/${name}`);
  };
  entries.forEach(visit);
  return found;
}

export interface Size {
  bytes: number;
  files: number;
}

/** The size of a file or a folder. Counting ends as soon as it is above `most`. */
export function sizeOf(top: string, most: Size, isLeftOut: (path: string) => boolean = () => false): Size {
  const size = { bytes: 0, files: 0 };
  const visit = (path: string): boolean => {
    const stats = statusAt(path);
    if (!stats || isLeftOut(path)) return true;
    size.bytes += stats.size;
    size.files++;
    if (size.bytes > most.bytes || size.files > most.files) return false;
    return !stats.isDirectory() || namesAt(path).every((name) => visit(join(path, name)));
  };
  visit(top);
  return size;
}

export const isBuilt = (path: string): boolean => {
  const stats = statusAt(path);
  return stats !== undefined && isBuiltFolder(path, stats, stats.isDirectory() ? namesAt(path) : []);
};

export const fitsIn = (size: Size, most: Size): boolean => size.bytes <= most.bytes && size.files <= most.files;
