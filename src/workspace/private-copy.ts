import { lstatSync } from "node:fs";
import { join } from "node:path";
import { copyExactly } from "../base/files.js";
import { candidatesAmong, MAX_COPY_BYTES, MAX_COPY_FILES, thoseThatFit } from "./copies/choice.js";
import { statusIn } from "./paths.js";
import type { Site } from "./site.js";
import { Git } from "./snapshots/git.js";
import { Snapshots } from "./snapshots/snapshots.js";

/* For `isolation: copy`: what passes between the owner's folder and the private one. The owner's is only read. */

/** Snapshots of the owner's folder, in the thread's own store. */
export async function snapshotsOfOriginal({ snapshots }: Site, original: string): Promise<Snapshots> {
  const git = await Git.open(snapshots.git.dir, original, "source");
  return new Snapshots(git, snapshots.coverage.over(git));
}

/** Copies files that no snapshot can hold. Returns those that were not copied. */
export async function copyLargeFiles(original: string, folder: string, paths: readonly string[]): Promise<string[]> {
  const copied = thoseThatFit(candidatesAmong(original, paths), { bytes: MAX_COPY_BYTES, files: MAX_COPY_FILES });
  for (const path of copied)
    await copyExactly(join(original, path), join(folder, path)).catch(() => copied.delete(path));
  return paths.filter((path) => !copied.has(path));
}

/** The large files that the copy has and the owner's folder has not, or not so, and those that the copy has lost. */
export function changedLargeFiles({ folder, snapshots, copies }: Site, original: string): string[] {
  const [inCopy, inOriginal] = [statusIn(folder), statusIn(original)];
  const differs = (path: string) => {
    const [ours, theirs] = [lstatSync(join(folder, path)), inOriginal(path)];
    // A copy's time is kept only to the millisecond.
    return ours.size !== theirs?.size || Math.abs(ours.mtimeMs - theirs.mtimeMs) > 1;
  };
  return [...snapshots.unstorable.filter(inCopy).filter(differs), ...copies.watched.filter((path) => !inCopy(path))];
}
