import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { UsageError } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import { commitOnBranch } from "../../checkout/branches/commit.js";
import { ignoredAmong, nestedAround } from "../../checkout/branches/owners-changes.js";
import { hasCommit, mergeCommits, scratchCommit, treeOf } from "../../checkout/repository/commits.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import type { Change } from "../../checkout/snapshots/trees.js";
import { pathsOf, type Trees } from "../../checkout/snapshots/trees.js";
import { assertNoChild } from "../../db/threads.js";
import type { Services } from "../../run/context.js";
import type { ThreadStatus } from "../../status/describe.js";
import { openTrees } from "../../status/files.js";
import type { Thread } from "../../status/read.js";
import { readStatus } from "../../status/read.js";
import { originOf, withThoseBefore } from "../commit/commit.js";
import { type CommitVerdict, checkCommit } from "./check-commit.js";

/** A thread's work as a pull request holds it: the model's changes to a commit, and none of the owner's. */
export interface Work extends Omit<CommitVerdict, "problem"> {
  /** The thread and its predecessors, oldest first. */
  threads: [Thread, ...Thread[]];
  last: Thread;
  /** If a check fails on `tree`, the work counts as unfinished. */
  status: ThreadStatus;
  repository: Repository;
  /** The commit that the work began from. */
  start: string;
  /** The tree of `start` with the model's changes applied. */
  tree: string;
  paths: string[];
}

/** The work cannot be pushed as it is. */
export class NotPushed extends UsageError {}

export async function readWork(services: Services, last: Thread): Promise<Work> {
  assertNoChild(last.row);
  const status = await readStatus(services, last);
  const threads = (await withThoseBefore(services, {
    ...last,
    state: { ...last.state, status: status.status },
  })) as Work["threads"];
  const { repository, base: start } = await originOf(services, threads);
  if (!start || !(await hasCommit(repository.git, start)))
    throw new NotPushed(`${repository.git.folder} lacks the commit that the work began from.`);
  const spans = threads.flatMap(({ state: { files, status } }) =>
    // Files that a complete job's final checks left behind are not part of its work.
    files ? { from: files.baseline, to: status === "complete" ? files.verified : files.snapshot } : [],
  );
  const trees = await openTrees(
    services,
    last.row.id,
    [...spans.flatMap(({ from, to }) => [from, to]), threads[0].state.files?.synced?.tree ?? []].flat(),
    `pull-${process.pid}`,
  );
  const scratch = await mkdtemp(join(trees.git.dir, "pull-"));
  try {
    let tip = start;
    for (const span of spans) tip = await replay({ repository, trees, scratch: join(scratch, "staging") }, tip, span);
    const paths = await repository.git.records(["diff-tree", "-r", "--name-only", "-z", start, tip]);
    const { problem, ...verdict }: CommitVerdict =
      status.status === "complete" && last.state.files
        ? await checkCommit(services, threads, { repository, trees, commit: tip })
        : { earlierChecks: [], isUnproven: false };
    const standing = problem ? { ...status, status: "needs_human" as const, reason: problem } : status;
    const tree = await treeOf(repository.git, tip);
    return { threads, last, status: standing, repository, start, tree, paths, ...verdict };
  } finally {
    await rm(scratch, { recursive: true, force: true });
    await trees.git.emptyScratch();
  }
}

/** Applies the change between two snapshots to a commit. A merge keeps the owner's edits to the same files out. */
async function replay(
  { repository, trees, scratch }: { repository: Repository; trees: Trees; scratch: string },
  onto: string,
  { from, to }: { from: string; to: string },
): Promise<string> {
  const { git } = repository;
  const changes = await trees.diff(from, to);
  if (changes.length === 0) return onto;
  const [nested] = nestedAround(repository, pathsOf(changes));
  if (nested) throw new NotPushed(`The work changes ${nested}, which is a repository of its own. Use: longhaul commit`);
  const ignored = await ignoredAmong(repository, pathsOf(changes));
  const commit = async (parent: string, edits: Change[]) => {
    const request = { base: onto, parent, message: "Work in progress\n", unlessEmpty: true };
    const work = { snapshots: trees.git, changes: edits, ignored, nested: [] };
    return (await commitOnBranch(repository, { branch: "", scratch }, work, request)).commit;
  };
  const before = await commit(onto, await trees.diff(to, from));
  const after = await commit(before, changes);
  if (before === onto) return after;
  const { tree, conflicts } = await mergeCommits(
    git,
    await scratchCommit(git, await treeOf(git, onto), [before]),
    after,
  );
  if (conflicts.length > 0)
    throw new NotPushed(
      `The work builds on your uncommitted changes to ${listSome(conflicts)}, which are never pushed. \`longhaul commit\` makes a branch with both, for you to push.`,
    );
  return scratchCommit(git, tree, [onto]);
}
