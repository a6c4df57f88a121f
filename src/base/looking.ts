import { type Dirent, lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";

/* These functions inspect files that may be missing or unreadable, and return an empty result instead of throwing. */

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

/** Returns a file's text, or "" if the path is not a readable file of at most `mostBytes`. */
export function textAt(path: string, mostBytes = 1_000_000): string {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= mostBytes ? new TextDecoder().decode(readFileSync(path)) : "";
  } catch {
    return "";
  }
}
