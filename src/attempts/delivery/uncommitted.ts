import { clip, digest, listSome, oneLine } from "../../base/text.js";
import { commitOnBranch, workIn } from "../../checkout/branches/commit.js";
import { changedNeighbours } from "../../checkout/branches/neighbours.js";
import { changesBeforeWork, committedFiles, OWNERS_MESSAGES } from "../../checkout/branches/owners-changes.js";
import { checkOutCommit } from "../../checkout/branches/start-at.js";
import type { Checkout } from "../../checkout/checkout.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import { type Change, pathsOf } from "../../checkout/snapshots/trees.js";
import { cannotSeeLayers, evaluate } from "../../checks/evaluate.js";
import { evaluatorOf } from "../../checks/evaluator.js";
import { decidingChecks } from "../../checks/final.js";
import { recentOpinions } from "../../checks/opinions.js";
import { sections } from "../../context/prompts/shared.js";
import type { Check } from "../../job/checks.js";
import { describeCheck } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { madeBySetup } from "../../run/files.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import type { Delivery } from "../../state-types.js";
import { waitFor } from "../stops.js";
import { branchLimits, scratchOf } from "./branch.js";

/*
 * The checks run in a checkout that has the owner's uncommitted changes, and the branch lacks those. They may be
 * private, so they are committed only if the branch fails without them and the owner agrees.
 */

/** Either the verifier must return `again` and rerun, or the branch passes once it is given the paths in `needs`. */
type Checked = { again: Update } | { needs: string[] };

export async function checkWithoutUncommitted(state: State, run: RunContext, repository: Repository): Promise<Checked> {
  const { delivery } = state;
  // Checks that reach outside the workspace are not run twice.
  const checks = (await decidingChecks(run.query, run.thread.id, state)).filter(({ use, call }) => !use && !call);
  const branch = await checkOutBranch(state, run, repository, checks);
  if (!delivery || !branch) return { needs: [] };

  const { scratch, lacking, outside } = branch;
  const { otherRepositories = [] } = (await branchLimits(state, run)) ?? {};
  const isIn = (folder: string, { path }: Change) => path.startsWith(`${folder}/`);
  const others = otherRepositories.filter((folder) => lacking.some((change) => isIn(folder, change)));
  const addable = lacking.filter((change) => !others.some((folder) => isIn(folder, change)));
  const opinion = digest(["uncommitted", delivery.snapshot]);
  const isAgreed = (await recentOpinions(run)).some(({ key }) => key === opinion);
  const added = isAgreed && (await addToBranch(run, repository, delivery, addable));
  if (added) return { again: added };

  const evaluator = evaluatorOf(run, state.checking);
  const [failed] = (await evaluate(scratch, checks, evaluator, { mostFailures: 1, triesTwice: true })).failures;
  if (!failed) return { needs: [] };
  if (isAgreed) return { needs: [...others, ...outside, ...pathsOf(addable)] };
  const question = questionAbout(addable, others, outside);
  const text = sections(
    question,
    `Without them, the check ${oneLine(describeCheck(failed.check), 200)} fails:`,
    clip(run.redact(failed.forModel), 2000),
  );
  const reason = "The work passes only with your uncommitted changes, which the branch lacks.";
  return { again: await waitFor(run, { reason, needs: [{ kind: "milestone", text, question, opinion }] }) };
}

interface CheckedOut {
  scratch: Checkout;
  /** The changes in the workspace that the branch lacks. */
  lacking: Change[];
  /** The paths outside the workspace that differ on the branch. */
  outside: string[];
}

/** Returns a scratch checkout of the branch, or undefined if the checks would see nothing different there. */
async function checkOutBranch(
  state: State,
  { checkout, settings, signal }: RunContext,
  repository: Repository,
  checks: Check[],
): Promise<CheckedOut | undefined> {
  const { synced, baseline } = filesOf(state);
  if (!state.delivery?.tip || !synced) return undefined;
  const { snapshot, tip } = state.delivery;
  await checkout.fetch([synced.tree, baseline, snapshot]);
  const bySetup = await madeBySetup(checkout.trees, { synced, baseline });
  const committed = await committedFiles(repository, tip);
  const differing = settings.startAt
    ? []
    : pathsOf(await changesBeforeWork(repository, committed, checkout.trees, snapshot, checkout.folder));
  const untracked = differing.filter((path) => !committed.has(path));
  const ignored = new Set(await checkout.storage.snapshots.coverage.ignoredAmong(untracked));
  const isLeft = (path: string) => bySetup.has(path) || ignored.has(path) || checkout.protection.hides(path);
  const isSameInside = differing.every(isLeft);
  // Only with bubblewrap does the checkout lie among the rest of the repository.
  const neighbours = checkout.shell.sandbox === "bubblewrap" ? await changedNeighbours(repository, tip) : undefined;
  if (isSameInside && !neighbours) return undefined;

  const scratch = await checkout.scratch({ at: snapshot, withoutLayers: cannotSeeLayers(checks), neighbours, signal });
  if (!isSameInside)
    await checkOutCommit(repository, tip, { folder: scratch.folder, trees: scratch.trees, snapshot }, isLeft);
  // A file that git filters always seems to differ, until it has been checked out.
  const lacking = await scratch.trees.diff(await scratch.storage.snapshots.take(), snapshot);
  return lacking.length > 0 || neighbours ? { scratch, lacking, outside: neighbours?.changed ?? [] } : undefined;
}

function questionAbout(addable: Change[], others: string[], outside: string[]): string {
  return [
    addable.length > 0 &&
      `Add your uncommitted changes to ${listSome(pathsOf(addable), 50)} to the branch, in a commit of their own?`,
    others.length > 0 &&
      `Deliver the branch without ${listSome(others)}? It can hold another repository only as a submodule that was committed before the job.`,
    outside.length > 0 &&
      `Deliver the branch without your changes to ${listSome(outside)}? They are outside the job's folder, so Longhaul cannot add them.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Returns undefined if no commit can add anything. */
async function addToBranch(run: RunContext, repository: Repository, delivery: Delivery, changes: Change[]) {
  const { branch, base, tip } = delivery;
  const work = await workIn(run.checkout.storage, changes);
  const request = { base, parent: tip, message: OWNERS_MESSAGES.before, unlessEmpty: true };
  const { commit } = await commitOnBranch(repository, { branch, scratch: scratchOf(run) }, work, request);
  return commit === tip ? undefined : { delivery: { ...delivery, tip: commit } };
}
