import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";

/* Looking at files that may be missing, or closed to Longhaul. */

export function statusAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

export const namesAt = (folder: string): string[] => entriesIn(folder).map(({ name }) => name);

/** Empty for anything but a readable file of at most this size. */
export function textAt(path: string, mostBytes = 1_000_000): string {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= mostBytes ? new TextDecoder().decode(readFileSync(path)) : "";
  } catch {
    return "";
  }
}
