import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { UsageError } from "../../base/errors.js";
import { branchName, GitBranch } from "../../checkout/branches/branch.js";
import { commitOnBranch } from "../../checkout/branches/commit.js";
import {
  changesBeforeWork,
  committedFiles,
  ignoredAmong,
  nestedAround,
  OWNERS_MESSAGES,
} from "../../checkout/branches/owners-changes.js";
import { homeOfWork, inPlace } from "../../checkout/location.js";
import { Protection } from "../../checkout/protection.js";
import { commitAtHead, isAncestor, movedSubmodules } from "../../checkout/repository/commits.js";
import { GitRefused, type Repository, repositoryAround } from "../../checkout/repository/owners-git.js";
import { mergeTrees } from "../../checkout/snapshots/merge.js";
import { type Change, pathsOf, type Trees } from "../../checkout/snapshots/trees.js";
import { findById } from "../../db/threads.js";
import type { Settings } from "../../job/settings.js";
import { settingsOf } from "../../job/settings.js";
import { patternsOf } from "../../plan/plan.js";
import type { Services } from "../../run/context.js";
import { openTrees } from "../../status/files.js";
import { openThread, readState, readStatus, type Thread } from "../../status/read.js";
import { type Stage, stagesOf } from "./stages.js";

/*
 * Turns a thread's work into commits. The commits take their content and dates from snapshots, so a second run makes
 * the same commits. No branch moves until the last commit is made.
 */

export interface CommittedWork {
  thread: string;
  /** The top of the owner's repository. */
  repository: string;
  branch: string;
  /** The commit that the branch is built on. */
  base: string | null;
  /** Oldest first. */
  commits: { commit: string; subject: string; by: "model" | "owner" }[];
  /** The owner's untracked files, and files in a nested repository that is not a submodule. */
  left_out: string[];
  /** The submodules that have a branch of the same name, which must be pushed too. */
  submodules: string[];
  /** Whether the owner's folder has been given this work too. */
  in_folder: boolean;
}

/** A commit that is yet to be made. It holds either the owner's changes or the model's. */
interface PlannedCommit extends Pick<Stage, "message" | "date"> {
  by: "model" | "owner";
  changes: Change[];
}

export function commit(services: Services, reference: string, wanted?: string): Promise<CommittedWork> {
  return commitWork(services, reference, wanted).catch((error) => {
    // A refusal by git in the owner's repository is for the owner to fix, so it is reported as a usage error.
    throw error instanceof GitRefused ? new UsageError(error.message, { cause: error }) : error;
  });
}

async function commitWork(services: Services, reference: string, wanted?: string): Promise<CommittedWork> {
  const last = await openThread(services, reference);
  const { status, branch: delivered } = await readStatus(services, last);
  const threads = await withThoseBefore(services, { ...last, state: { ...last.state, status } });
  const stagesByThread: Stage[][] = [];
  for (const thread of threads) stagesByThread.push(await stagesOf(services, thread));
  const { repository, base } = await originOf(services, threads, stagesByThread[0]?.[0]?.date);
  // A branch that the thread has delivered is left unchanged, since the owner may have pushed it.
  const name = wanted ?? branchName(last.row) + (delivered ? "-pr" : "");
  if ((await repository.git.ask(["check-ref-format", "--branch", name])) !== name)
    throw new UsageError(`"${name}" is not a name that git takes for a branch.`);

  const snapshots = stagesByThread.flat().flatMap(({ files }) => [files.baseline, files.snapshot]);
  if (snapshots.length === 0) throw nothingToCommit();
  const trees = await openTrees(services, last.row.id, snapshots, `commit-${process.pid}`);
  const scratch = await mkdtemp(join(trees.git.dir, "commit-"));
  try {
    const committed = await committedFiles(repository, base);
    const before = await changesBeforeWork(repository, committed, trees, snapshots[0] as string);
    const all = await stepsThrough(trees, stagesByThread, before);
    const { steps, untracked } = withoutUntracked(all, threads, (path) => committed.has(path));
    const place = { branch: name, scratch: join(scratch, "staging") };
    const branch = new GitBranch(repository.git, name, place.scratch);
    const made = await makeCommits({ repository, trees, place }, base, steps);
    const tip = made.commits.at(-1)?.commit;
    if (!tip || !made.commits.some(({ by }) => by === "model")) throw nothingToCommit();
    await assertMayMove(repository, branch, { name, tip, isOurs: wanted === undefined });
    await branch.publish(tip);
    const ignored = await ignoredAmong(repository, untracked);
    const left_out = [...new Set([...untracked.filter((path) => !ignored.has(path)), ...made.leftOut])];
    return {
      thread: last.row.id,
      repository: repository.git.folder,
      branch: name,
      base,
      commits: made.commits,
      left_out,
      submodules: await movedSubmodules(repository.git, base, tip),
      in_folder: Boolean(status === "complete" ? homeOfWork(last.state.job) : inPlace(last.state.job)),
    };
  } finally {
    await rm(scratch, { recursive: true, force: true });
    await trees.git.emptyScratch();
  }
}

const nothingToCommit = () =>
  new UsageError("The model has changed no file that git would commit, so no branch was made.");

/** Returns the thread and its predecessors, oldest first. Each predecessor is as it was when it was followed up. */
export async function withThoseBefore(services: Services, thread: Thread): Promise<Thread[]> {
  const { follows } = settingsOf(thread.row);
  const row = follows && (await findById(services.db.query, follows.thread));
  const state = follows && row && (await readState(services.db.query, row.id, follows.checkpoint));
  if (!follows || !row || !state) return [thread];
  return [...(await withThoseBefore(services, { row, state, checkpoint: follows.checkpoint })), thread];
}

export async function originOf({ env }: Services, [first]: Thread[], began = "now") {
  const { origin }: Settings = JSON.parse(first?.row.settings ?? "{}");
  const folder = origin?.folder ?? first?.state.job.workspace.path;
  if (!folder) throw new UsageError("The thread has a folder of its own, and no repository to put a branch in.");
  const repository = await repositoryAround(folder, env);
  if (!repository) throw new UsageError(`${folder} is in no git repository on this machine.`);
  if (origin) return { repository, base: origin.commit };
  // Before schema 8, the commit was not recorded for a job that works in place.
  const then =
    first?.state.delivery?.base ?? (await repository.git.ask(["rev-list", "-1", `--before=${began}`, "HEAD"]));
  return { repository, base: then || (await commitAtHead(repository.git)) || null };
}

/** Splits the changes between consecutive stages into a commit of people's edits and a commit of the model's. */
async function stepsThrough(trees: Trees, stagesByThread: Stage[][], before: Change[]): Promise<PlannedCommit[]> {
  const steps: PlannedCommit[] = [];
  let last: Stage["files"] | undefined;
  for (const stages of stagesByThread) {
    for (const [index, { files, message, date }] of stages.entries()) {
      // A baseline absorbs people's edits. A follow-up's baseline starts as the files that the follow-up found.
      const base = index === 0 ? last?.snapshot : last?.baseline;
      const merged = last && base && (await mergeTrees(trees, { base, ours: last.snapshot, theirs: files.baseline }));
      const start = merged ? merged.tree : files.baseline;
      const edits = last && (await trees.diff(last.snapshot, start));
      steps.push({
        by: "owner",
        changes: edits ?? before,
        message: edits ? OWNERS_MESSAGES.meanwhile : OWNERS_MESSAGES.before,
        date,
      });
      steps.push({ by: "model", changes: await trees.diff(start, files.snapshot), message, date });
      last = files;
    }
  }
  return steps;
}

/** The owner's untracked files may be private, so only those that are protected or that the model changed are kept. */
function withoutUntracked(all: PlannedCommit[], threads: Thread[], isTracked: (path: string) => boolean) {
  const models = new Set(all.flatMap(({ by, changes }) => (by === "model" ? pathsOf(changes) : [])));
  const protections = threads.map(({ state }) => new Protection(patternsOf(state.job, state.plan)));
  const belongs = ({ path }: Change) =>
    isTracked(path) || models.has(path) || protections.some((each) => each.covers(path) && !each.hides(path));
  const untracked = pathsOf(all.flatMap(({ changes }) => changes.filter((change) => !belongs(change))));
  return { steps: all.map((step) => ({ ...step, changes: step.changes.filter(belongs) })), untracked };
}

async function makeCommits(
  { repository, trees, place }: { repository: Repository; trees: Trees; place: { branch: string; scratch: string } },
  base: string | null,
  steps: PlannedCommit[],
) {
  const commits: CommittedWork["commits"] = [];
  const leftOut: string[] = [];
  for (const { by, changes, message, date } of steps.filter((step) => step.changes.length > 0)) {
    const paths = pathsOf(changes);
    const [ignored, nested] = [await ignoredAmong(repository, paths), nestedAround(repository, paths)];
    const parent = commits.at(-1)?.commit ?? base;
    const request = { base, parent, message, date, unlessEmpty: true };
    const made = await commitOnBranch(repository, place, { snapshots: trees.git, changes, ignored, nested }, request);
    leftOut.push(...made.leftOut);
    if (made.commit !== parent) commits.push({ commit: made.commit, subject: message.split("\n", 1).join(), by });
  }
  return { commits, leftOut };
}

/** The branch with the thread's default name may be rewritten. Any other branch may only be fast-forwarded. */
async function assertMayMove(
  { git }: Repository,
  branch: GitBranch,
  { name, tip, isOurs }: { name: string; tip: string; isOurs: boolean },
) {
  const present = await branch.tip();
  if (present === tip) return;
  const clash = await branch.nameClash();
  if (clash) throw new UsageError(`${clash} Choose another name.`);
  const keepsItsCommits = present === "" || isOurs || (await isAncestor(git, present, tip));
  if (!keepsItsCommits || !(await branch.isFree()))
    throw new UsageError(
      `The branch ${name} is checked out or holds other work, so it was left alone. Choose another name.`,
    );
}
