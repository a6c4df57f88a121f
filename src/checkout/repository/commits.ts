import { storable } from "../../base/text.js";
import type { OwnersGit } from "./owners-git.js";

/* Making and merging commits in the owner's repository, with neither their index nor their files. */

/** Empty in a repository that has no commit yet. */
export const commitAtHead = (git: OwnersGit): Promise<string> => git.ask(["rev-parse", "--verify", "--quiet", "HEAD"]);

export const treeOf = (git: OwnersGit, commit: string): Promise<string> => git.run(["rev-parse", `${commit}^{tree}`]);

export const isAncestor = async (git: OwnersGit, older: string, newer: string): Promise<boolean> =>
  (await git.ask(["merge-base", older, newer])) === older;

export const hasCommit = async (git: OwnersGit, commit: string): Promise<boolean> =>
  (await git.ask(["cat-file", "-t", commit])) === "commit";

export function commitTree(git: OwnersGit, tree: string, parents: string[], message: string): Promise<string> {
  const args = ["commit-tree", "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), tree];
  return git.run(args, storable(message));
}

/** Makes a commit that is never pushed. Its author and date are fixed, so its id is the same on any machine. */
export function scratchCommit(git: OwnersGit, tree: string, parents: string[]): Promise<string> {
  const who = { NAME: "Longhaul", EMAIL: "longhaul@localhost", DATE: "2000-01-01T00:00:00Z" };
  const env = Object.entries(who).flatMap(([key, value]) =>
    ["AUTHOR", "COMMITTER"].map((role) => [`GIT_${role}_${key}`, value]),
  );
  return commitTree(git.with({ env: Object.fromEntries(env) }), tree, parents, "Work in progress\n");
}

/** Merges two commits into a tree, in which the conflicting files contain conflict markers. */
export async function mergeCommits(git: OwnersGit, ours: string, theirs: string) {
  const plain = git.with({ config: { "merge.conflictStyle": "merge" } });
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
  const [tree = "", ...conflicts] = await plain.records(args, "", [1]);
  return { tree, conflicts: [...new Set(conflicts)] };
}

/** The folders of the submodules that `tip` has at another commit than `base`. */
export async function movedSubmodules(git: OwnersGit, base: string | null, tip: string): Promise<string[]> {
  const records = base ? await git.records(["diff-tree", "-r", "-z", "--ignore-submodules=none", base, tip]) : [];
  // Each change has two records: its modes and objects, and then its path.
  return records.filter((_, index) => index % 2 === 1 && records[index - 1]?.startsWith(":160000 160000"));
}
