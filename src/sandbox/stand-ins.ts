import { readdirSync, readlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { statusIn } from "../base/paths.js";
import { MAX_REBUILT_ENTRIES } from "./masks.js";

/* These mounts show a command other versions of files that lie outside the workspace. Nothing changes on the disk. */

export interface StandIns {
  /** The folder that the paths are relative to. */
  top: string;
  /** Each path shows what `source` has there, or is absent if that has nothing. Its parent is a folder in `top`. */
  paths: string[];
  source: string;
}

interface Mount {
  path: string;
  args: string[];
}

/**
 * A mount cannot remove a file, so each folder with a stand-in is emptied and then filled entry by entry.
 * @param isShown Whether commands may see into this folder.
 */
export function standInMounts({ top, paths, source }: StandIns, isShown: (folder: string) => boolean) {
  const [inTop, inSource] = [statusIn(top), statusIn(source)];
  const replaced = new Set(paths);
  const show = (path: string): Mount[] => {
    const [folder, stats] = replaced.has(path) ? [source, inSource(path)] : [top, inTop(path)];
    const [from, to] = [join(folder, path), join(top, path)];
    const args = stats?.isSymbolicLink() ? ["--symlink", readlinkSync(from), to] : ["--ro-bind-try", from, to];
    return stats ? [{ path: to, args }] : [];
  };
  const cover = (path: string): Mount => ({
    path: join(top, path),
    args: ["--ro-bind", inSource(path)?.isFile() ? join(source, path) : "/dev/null", join(top, path)],
  });

  const mounts = { emptied: [] as Mount[], entries: [] as Mount[] };
  for (const parent of new Set(paths.map(dirname))) {
    const folder = join(top, parent);
    if (!isShown(folder)) continue;
    const changed = paths.filter((path) => dirname(path) === parent);
    const present = readdirSync(folder).map((name) => join(parent, name));
    if (present.length > MAX_REBUILT_ENTRIES) {
      mounts.entries.push(...changed.filter((path) => inTop(path)?.isFile()).map(cover));
    } else {
      mounts.emptied.push({ path: folder, args: ["--tmpfs", folder] });
      mounts.entries.push(...[...new Set([...present, ...changed])].flatMap(show));
    }
  }
  return mounts;
}
