import { UsageError } from "../../base/errors.js";
import { listSome } from "../../base/text.js";
import { changedNeighbours } from "../../checkout/branches/neighbours.js";
import { changesBeforeWork, committedFiles } from "../../checkout/branches/owners-changes.js";
import { checkOutCommit } from "../../checkout/branches/start-at.js";
import { Protection } from "../../checkout/protection.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import { pathsOf, type Trees } from "../../checkout/snapshots/trees.js";
import { decidingChecks } from "../../checks/final.js";
import { isOpinion } from "../../job/check-kinds.js";
import type { Check } from "../../job/checks.js";
import { settingsOf } from "../../job/settings.js";
import { distinct, isAmong, patternsOf } from "../../plan/plan.js";
import type { Services } from "../../run/context.js";
import { madeBySetup } from "../../run/files.js";
import { filesOf } from "../../state-access.js";
import type { Thread } from "../../status/read.js";
import type { Verdict } from "../recheck.js";

/*
 * The final checks passed in a checkout that had the owner's changes, and a pull request has none of those. So its
 * commit is checked by itself. Protected files stay as they were in the checkout, because they are part of the checks.
 */

export interface CommitVerdict {
  /** Why the commit does not count as finished work. */
  problem?: string;
  /** Set if the checks have passed only beside files that the commit lacks. */
  isUnproven: boolean;
  /** The results of the final checks of the threads that this one follows up. */
  earlierChecks: Verdict["checks"];
}

interface Candidate {
  repository: Repository;
  trees: Trees;
  commit: string;
}

/** @param threads A complete thread and its predecessors, oldest first. */
export async function checkCommit(
  services: Services,
  threads: [Thread, ...Thread[]],
  { repository, trees, commit }: Candidate,
): Promise<CommitVerdict> {
  const { row, state } = threads.at(-1) as Thread;
  const snapshot = filesOf(state).verified;
  const protection = new Protection(patternsOf(state.job, state.plan));
  const isProtected = (path: string) => protection.covers(path);
  const [first] = threads;
  const bySetup = await madeBySetup(trees, filesOf(first.state));
  const differing = settingsOf(first.row).startAt
    ? []
    : pathsOf(await changesBeforeWork(repository, await committedFiles(repository, commit), trees, snapshot));
  const isLeft = (path: string) => isProtected(path) || bySetup.has(path);
  const lacking = differing.filter((path) => !isLeft(path));
  const neighbours = await changedNeighbours(repository, commit);
  const unpushed = [...lacking, ...(neighbours?.changed ?? [])];

  async function run(done_when: Check[], on: "commit" | "checkout"): Promise<Verdict["checks"]> {
    if (done_when.length === 0) return [];
    const { recheck } = await import("../recheck.js");
    const job = { ...state.job, done_when, invariants: [] };
    const { checks } = await recheck(
      services,
      row.id,
      { ...state, job },
      {
        snapshot,
        neighbours: on === "commit" ? neighbours : undefined,
        async prepare({ folder, trees }) {
          if (on === "commit" && lacking.length > 0)
            await checkOutCommit(repository, commit, { folder, trees, snapshot }, isLeft);
        },
      },
    );
    return checks;
  }

  const { own, earlier } = await checksOf(services, threads);
  const earlierChecks = await run(earlier, "commit");
  const broken = earlierChecks.find(({ pass }) => !pass);
  const verdict = { earlierChecks, isUnproven: differing.length > 0 || unpushed.length > 0 };
  if (broken) return { ...verdict, problem: `A check of the earlier work fails: ${broken.check}` };
  if (unpushed.length === 0) return verdict;

  try {
    const failed = (await run(own, "commit")).find(({ pass }) => !pass);
    // Without bubblewrap, the checks have seen the owner's versions of the files outside the workspace.
    if (!failed) return { ...verdict, isUnproven: differing.some(isProtected) || neighbours !== undefined };
    // The folder may lack what the checkout had, such as the packages of `setup`. A failure then proves nothing.
    if ((await run(own, "checkout")).some(({ check, pass }) => check === failed.check && !pass)) return verdict;
    const problem = `The work passes only with files that are not pushed: ${listSome(unpushed)}. Without them, this check fails: ${failed.check}`;
    return { ...verdict, problem };
  } catch (error) {
    // The checks cannot run here, for example because the thread's checkout has been pruned.
    if (error instanceof UsageError) return verdict;
    throw error;
  }
}

/** A thread from `continue` has its own final checks, but its pull request must also pass those of earlier threads. */
async function checksOf({ db }: Services, threads: Thread[]) {
  const complete = threads.filter(({ state }) => state.status === "complete");
  const all = await Promise.all(complete.map(({ row, state }) => decidingChecks(db.query, row.id, state)));
  const own = all.pop() ?? [];
  return {
    // Checks that reach outside the workspace are not run twice.
    own: own.filter((check) => !isOpinion(check) && !check.use && !check.call),
    earlier: distinct(all.flat()).filter((check) => !isOpinion(check) && !isAmong(own, check)),
  };
}
