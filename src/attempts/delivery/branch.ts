import { join } from "node:path";
import { Stop } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import { branchName, GitBranch } from "../../checkout/branches/branch.js";
import { commitOnBranch, workIn } from "../../checkout/branches/commit.js";
import { committedFiles } from "../../checkout/branches/owners-changes.js";
import { commitAtHead, hasCommit } from "../../checkout/repository/commits.js";
import { GitRefused, repositoryAround } from "../../checkout/repository/owners-git.js";
import type { BranchLimits } from "../../checks/branch-limits.js";
import { isGroup, type Milestone } from "../../plan/milestone.js";
import type { Using } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import type { Delivery } from "../../state-types.js";

/* For `isolation: copy`: the branch that the work is handed over on. */

type Run = Using<"job" | "record" | "services" | "settings" | "checkout">;

/** Returns undefined if the job delivers no branch, and null if the folder is not in a repository. */
async function repositoryOf({ job, settings, services }: Run) {
  const { path, isolation } = job.workspace;
  if (!path || isolation !== "copy" || settings.dryRun) return undefined;
  return repositoryAround(path, services.env);
}

/** Returns the repository of a thread that has a branch, and throws if the repository has been deleted. */
export async function repositoryWithBranch(run: Run) {
  const repository = await repositoryOf(run);
  if (repository === null) throw new Stop("failed", `${run.job.workspace.path} is no longer in a git repository.`);
  return repository;
}

/** Describes the branch that the work is to go on, here or on origin. Returns undefined if there is none. */
export async function branchLimits({ delivery }: State, run: Run): Promise<BranchLimits | undefined> {
  const { settings, job, services, checkout } = run;
  if (!delivery && settings.forge?.base === undefined) return undefined;
  const { nested } = checkout.storage.snapshots.coverage.survey;
  const { path } = job.workspace;
  const repository = nested.length > 0 && path && (await repositoryAround(path, services.env));
  if (!repository) return { otherRepositories: [] };
  const base = delivery ? delivery.base : (settings.origin?.commit ?? null);
  const committed = [...(await committedFiles(repository, base)).keys()];
  return { otherRepositories: nested.filter((folder) => !committed.some((file) => file.startsWith(`${folder}/`))) };
}

export const scratchOf = ({ checkout }: Run) => join(checkout.trees.git.dir, "staging");

export async function beginDelivery(run: Run & Using<"thread">, snapshot: string): Promise<Delivery | null> {
  const repository = await repositoryOf(run).catch((error) => {
    throw error instanceof GitRefused ? new Stop("blocked", `The job cannot make its branch. ${error.message}`) : error;
  });
  if (repository === undefined) return null;
  if (repository === null) {
    await run.record({ type: "no_repository", folder: run.checkout.folder });
    return null;
  }
  const { git, prefix } = repository;
  const { startAt } = run.settings;
  const status = ["--literal-pathspecs", "status", "--porcelain", "--untracked-files=normal", "--", prefix || "."];
  if (!startAt && (await git.ask(status)) !== "") await run.record({ type: "uncommitted_changes" });
  const base = startAt ?? ((await commitAtHead(git)) || null);
  return { branch: branchName(run.thread), base, tip: base, snapshot };
}

/** Marks the present files as verified, and their commit as due. The checkout need not be open. */
export async function accept(state: State, run: Using<"record">, milestone: Milestone): Promise<Update> {
  const { id, title } = milestone;
  const [files, { delivery }] = [filesOf(state), state];
  await run.record({ type: "milestone_verified", name: id, title });
  // The parts of a group and the rounds that improve a number have already been committed one by one.
  const hasParts = isGroup(milestone) || id in state.improvements;
  const needsCommit = delivery && !(hasParts && files.snapshot === files.verified);
  return {
    files: { ...files, verified: files.snapshot },
    ...(needsCommit && { delivery: { ...delivery, due: `${id}: ${title}` } }),
  };
}

/**
 * Commits what has changed since the last commit, if a commit is due. The state names the parent commit, so a repeat
 * after a crash replaces the commit instead of adding another.
 */
export async function deliverDue(state: State, run: Run): Promise<Update> {
  const repository = state.delivery?.due && (await repositoryWithBranch(run));
  if (!state.delivery?.due || !repository) return {};
  const { due: message, ...saved } = state.delivery;
  const { baseline, verified: snapshot } = filesOf(state);
  // A new clone, as on a runner of CI, lacks the earlier commits. One commit then holds all the work so far.
  const isLost = saved.tip !== null && !(await hasCommit(repository.git, saved.tip));
  const delivery = isLost ? { ...saved, tip: saved.base, snapshot: baseline } : saved;
  const { storage, trees } = run.checkout;
  const work = await workIn(storage, await trees.diff(delivery.snapshot, snapshot));
  const place = { branch: delivery.branch, scratch: scratchOf(run) };
  const request = { base: delivery.base, parent: delivery.tip, message };
  const { commit, leftOut } = await commitOnBranch(repository, place, work, request);
  if (leftOut.length > 0) await run.record({ type: "not_on_branch", paths: listSome(leftOut), folder: storage.folder });
  const next = { ...delivery, snapshot, tip: commit };
  await publish(next, run);
  return { delivery: next };
}

/** Moves the branch to the commit that the state records as its tip. */
export async function publish(delivery: Delivery | null, run: Run): Promise<void> {
  const repository = delivery?.tip && (await repositoryWithBranch(run));
  if (!delivery?.tip || !repository) return;
  if (!(await hasCommit(repository.git, delivery.tip)))
    return run.record({
      type: "branch_not_moved",
      problem: "Its commits are in another clone. Taking the work as a branch makes them again.",
    });
  const problem = await new GitBranch(repository.git, delivery.branch, scratchOf(run)).publish(delivery.tip);
  if (problem) await run.record({ type: "branch_not_moved", problem });
}
