import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Stop } from "../../base/errors.js";
import { foldersAbove } from "../../base/paths.js";
import type { Git } from "./git.js";
import { isNote } from "./notes.js";
import type { Change, Trees } from "./trees.js";

/** The first version of git that has `merge-tree --write-tree`. */
export const OLDEST_GIT = "2.38";

export interface Sides {
  base: string;
  ours: string;
  theirs: string;
}

export interface Merged {
  tree: string;
  /** The files in which some of our change was given up. */
  conflicts: string[];
}

/** The merge follows renamed files. A file added to a folder that the other side has renamed stays where it is. */
const MERGE_TREE = ["-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "--name-only", "--no-messages"];
const IDENTITY = ["-c", "user.name=Longhaul", "-c", "user.email=longhaul@localhost"];
/** Git's exit code for an option that it does not know. */
const BAD_USAGE = [128, 129];

/** A three-way merge of snapshots. In a conflict `theirs` wins, so the tree has no conflict markers. */
export async function mergeTrees(trees: Trees, sides: Sides): Promise<Merged> {
  const conflicts = new Set<string>();
  const result = (tree: string) => ({ tree, conflicts: [...conflicts].filter((path) => !isNote(path)) });
  for (let { ours } = sides; ; ) {
    const { tree, unmerged } = await mergeOnce(trees.git, { ...sides, ours });
    if (unmerged.size === 0) return result(tree);
    const around = new Set([...unmerged].flatMap(foldersAbove));
    const isUnmerged = ({ path }: { path: string }) =>
      around.has(path) || [...foldersAbove(path), path].some((each) => unmerged.has(each));
    const back = (await trees.diffWithNotes(ours, sides.base)).filter(isUnmerged);
    // At first we give up only the lines that conflict. If the file conflicts again, we give up all of it.
    const narrowed: Change[] = [];
    for (const change of back)
      narrowed.push(conflicts.has(change.path) ? change : await keepingOurOtherLines(trees.git, change, sides.theirs));
    for (const path of back.length > 0 ? back.map((change) => change.path) : unmerged) conflicts.add(path);
    // Our side changed nothing at these paths, so their side must have moved a file that ours edited.
    if (back.length === 0)
      return result(await trees.overlay(tree, (await trees.diffWithNotes(tree, sides.theirs)).filter(isUnmerged)));
    ours = await trees.overlay(ours, narrowed);
  }
}

/** Reverts only our conflicting lines. Returns `back`, which reverts the whole file, unless all sides are text. */
async function keepingOurOtherLines(git: Git, back: Change, theirs: string): Promise<Change> {
  if (back.status !== "changed" || !back.mode.startsWith("100")) return back;
  const dir = await mkdtemp(join(git.dir, "merging-"));
  try {
    const files: string[] = [];
    for (const name of [String(back.former), back.blob, `${theirs}:${back.path}`]) {
      const { exitCode, output } = await git.attempt(["cat-file", "blob", name]);
      if (exitCode !== 0) return back;
      files.push(join(dir, String(files.length)));
      await writeFile(String(files.at(-1)), output);
    }
    const merged = await git.attempt(["merge-file", "--stdout", "--theirs", ...files]);
    if (merged.exitCode !== 0) return back;
    return {
      ...back,
      blob: (await git.run(["hash-object", "-w", "--stdin"], { input: merged.output })).trim(),
    };
  } finally {
    await rm(dir, { recursive: true });
  }
}

async function mergeOnce(git: Git, { base, ours, theirs }: Sides): Promise<{ tree: string; unmerged: Set<string> }> {
  if (base === theirs) return { tree: ours, unmerged: new Set() };
  if (base === ours || ours === theirs) return { tree: theirs, unmerged: new Set() };
  // Before version 2.40, git merges only commits.
  const commit = async (tree: string, ...parents: string[]) =>
    (await git.run([...IDENTITY, "commit-tree", ...parents, tree])).trim();
  const parent = await commit(base);
  const commits = await Promise.all([commit(ours, "-p", parent), commit(theirs, "-p", parent)]);
  const [tree = "", ...names] = await git
    .records([...MERGE_TREE, "-z", ...commits], { mayFindNothing: true })
    .catch(async (error) => {
      const { exitCode } = await git.attempt([...MERGE_TREE, parent, parent]);
      throw BAD_USAGE.includes(exitCode ?? 0)
        ? new Stop("failed", `Merging work takes git ${OLDEST_GIT} or later. Upgrade git, and resume.`)
        : error;
    });
  // Git lists a file that conflicts with a folder under a new name, which ends in its side's commit id.
  return { tree, unmerged: new Set(names.flatMap((name) => [name, name.replace(/~[0-9a-f]{40}$/, "")])) };
}
