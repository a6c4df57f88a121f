import { existsSync, readdirSync, readlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { isByProduct } from "../base/globs.js";
import { foldersAbove, statusIn } from "../base/paths.js";

/* These mounts hide files from a command. The files stay where they are on the disk. */

/** Rebuilding a folder takes one mount for each entry, so larger folders are not rebuilt. */
export const MAX_REBUILT_ENTRIES = 300;

export interface Masks {
  /** The hidden files, and the outermost folders that are hidden whole. */
  entries: string[];
  /** Whether nothing may be added to this folder. Such a folder can be rebuilt on a tmpfs, which drops new files. */
  isClosed(folder: string): boolean;
}

/**
 * Returns bubblewrap's arguments for hiding files. In a closed folder a hidden entry is absent. Elsewhere it is listed,
 * but has no content. Each parent folder becomes a mount point, so that renaming it cannot uncover a file.
 */
export function maskingMounts({ entries, isClosed }: Masks, folder: string, shownAt: string): string[] {
  const statusOf = statusIn(folder);
  const present = entries.filter(statusOf);
  const hidden = new Set(present);
  const parents = new Set(present.map(dirname));
  const bind = (path: string) => ["--bind", join(folder, path), join(shownAt, path)];
  const blank = (path: string) => {
    const stats = statusOf(path);
    if (!stats || stats.isSymbolicLink()) return [];
    return stats.isDirectory() ? ["--tmpfs", join(shownAt, path)] : ["--ro-bind", "/dev/null", join(shownAt, path)];
  };
  const masked = (parent: string) => {
    const paths = readdirSync(join(folder, parent)).map((name) => join(parent, name));
    // Python's cache holds compiled copies of the files beside it.
    const isKeptOut = (path: string) => hidden.has(path) || isByProduct(path);
    if (parent === "." || !isClosed(parent) || paths.length > MAX_REBUILT_ENTRIES)
      return paths.filter(isKeptOut).flatMap(blank);
    const show = (path: string) =>
      statusOf(path)?.isSymbolicLink()
        ? ["--symlink", readlinkSync(join(folder, path)), join(shownAt, path)]
        : bind(path);
    return ["--tmpfs", join(shownAt, parent), ...paths.filter((path) => !isKeptOut(path)).flatMap(show)];
  };
  const outermostFirst = [...new Set([".", ...present.flatMap(foldersAbove).sort()])];
  return outermostFirst.flatMap((path) => [
    ...(path === "." ? [] : bind(path)),
    ...(parents.has(path) ? masked(path) : []),
  ]);
}

/** Bubblewrap's arguments to blank out git's directories, whose history holds the hidden files too. */
export function blankingMounts(paths: string[]): string[] {
  return paths
    .filter(existsSync)
    .flatMap((path) => (existsSync(`${path}/.`) ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path]));
}
