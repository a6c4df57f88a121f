import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { foldersAbove } from "../paths.js";
import { assertSucceeded, type Git } from "./git.js";
import { isNote, lossNamedBy } from "./notes.js";
import type { Change, Trees } from "./trees.js";

/* A three-way merge of snapshots. `git merge-tree` is not used, as it needs a newer git than long-term releases have. */

export interface MergePlan {
  /** Their changes that apply as they are. */
  taken: Change[];
  /** Files that both sides have edited, and whose lines are to be merged. */
  edited: { ours: Change; theirs: Change }[];
  conflicts: string[];
}

const isFile = ({ mode }: Change) => mode.startsWith("100");

/** Sorts their changes by how they meet ours. Both lists lead from the same tree. */
export function planMerge(ours: Change[], theirs: Change[]): MergePlan {
  const ourChanges = new Map(ours.map((change) => [change.path, change]));
  const ourFiles = new Set(ours.filter(({ status }) => status !== "deleted").map(({ path }) => path));
  const ourFolders = new Set([...ourFiles].flatMap(foldersAbove));
  const plan: MergePlan = { taken: [], edited: [], conflicts: [] };
  // A note of a loss is about the safety copies of one folder, and means nothing in another.
  for (const change of theirs.filter(({ path }) => !lossNamedBy(path))) {
    const { path, status, mode, blob } = change;
    const own = ourChanges.get(path);
    const fileMeetsFolder =
      status !== "deleted" && (ourFolders.has(path) || foldersAbove(path).some((folder) => ourFiles.has(folder)));
    if (own?.blob === blob && own.mode === mode) continue;
    if (fileMeetsFolder) plan.conflicts.push(path);
    else if (!own || isNote(path)) plan.taken.push(change);
    else if (own.status === "changed" && status === "changed" && own.mode === mode && isFile(change))
      plan.edited.push({ ours: own, theirs: change });
    else plan.conflicts.push(path);
  }
  return plan;
}

/** The changes that bring their work into our tree, and the files in which that cannot be done. */
export async function mergeTrees(trees: Trees, sides: Record<"base" | "ours" | "theirs", string>) {
  const theirChanges = await trees.diffWithNotes(sides.base, sides.theirs);
  const { taken, edited, conflicts } = planMerge(await trees.diffWithNotes(sides.base, sides.ours), theirChanges);
  for (const { ours, theirs } of edited) {
    const blob = await mergeLines(trees.git, [ours.blob, String(theirs.former), theirs.blob]);
    if (blob) taken.push({ ...theirs, blob });
    else conflicts.push(theirs.path);
  }
  const inConflict = new Set(conflicts);
  return {
    changes: taken,
    conflicts: theirChanges.filter(({ path }) => inConflict.has(path)),
    /** Their side has also changed a file that no snapshot holds. */
    changesUnstored: theirChanges.some(({ path }) => lossNamedBy(path)),
  };
}

/** Returns the merged blob. Undefined if the edits touch, or the file is no text. */
async function mergeLines(git: Git, blobs: [ours: string, base: string, theirs: string]): Promise<string | undefined> {
  const files = blobs.map((_, side) => join(git.dir, `merging-${side}`));
  const copyOut = async (blob: string, side: number) => {
    const read = await git.spawn(["cat-file", "blob", blob], { buffer: true });
    assertSucceeded(read);
    await writeFile(String(files[side]), read.stdout ?? "");
  };
  await Promise.all(blobs.map(copyOut));
  if ((await git.spawn(["merge-file", "--quiet", ...files], { buffer: true })).failed) return undefined;
  return (await git.run(["hash-object", "-w", "--stdin"], { input: await readFile(String(files[0])) })).trim();
}
