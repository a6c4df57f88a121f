import { clip, digest, listSome, oneLine } from "../../base/text.js";
import { commitOnBranch, workIn } from "../../checkout/branches/commit.js";
import { OWNERS_MESSAGES } from "../../checkout/branches/owners-changes.js";
import { checkOutCommit } from "../../checkout/branches/start-at.js";
import type { Repository } from "../../checkout/repository/owners-git.js";
import { type Change, pathsOf } from "../../checkout/snapshots/trees.js";
import { cannotSeeLayers, evaluate } from "../../checks/evaluate.js";
import { evaluatorOf } from "../../checks/evaluator.js";
import { decidingChecks } from "../../checks/final.js";
import { recentOpinions } from "../../checks/opinions.js";
import { sections } from "../../context/prompts/shared.js";
import { describeCheck } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import type { Delivery } from "../../state-types.js";
import { waitFor } from "../stops.js";
import { repositoryWithBranch, scratchOf } from "./branch.js";

/*
 * The checks run in a checkout that has the owner's uncommitted changes, and the branch lacks those. They may be
 * private, so they are committed only if the branch fails without them and the owner agrees.
 */

/** Returns undefined if the branch passes as it is. Otherwise the update asks the owner, or acts on their yes. */
export async function checkWithoutUncommitted(state: State, run: RunContext): Promise<Update | undefined> {
  const { delivery } = state;
  const repository = delivery?.hasUncommitted && (await repositoryWithBranch(run));
  if (!delivery?.tip || !repository) return undefined;
  // Checks that reach outside the workspace are not run twice.
  const checks = (await decidingChecks(run.query, run.thread.id, state)).filter(({ use, call }) => !use && !call);
  const { snapshot, tip } = delivery;
  const { signal, checkout } = run;
  const scratch = await checkout.scratch({ at: snapshot, withoutLayers: cannotSeeLayers(checks), signal });
  const { snapshots } = scratch.storage;
  const ignored = new Set(await snapshots.coverage.ignoredAmong([...(await snapshots.contents()).files]));
  const isLeft = (path: string) => ignored.has(path) || checkout.protection.hides(path);
  await checkOutCommit(repository, tip, { folder: scratch.folder, trees: scratch.trees, snapshot }, isLeft);
  const lacking = await scratch.trees.diff(await snapshots.take(), snapshot);
  if (lacking.length === 0) return undefined;

  const opinion = digest(["uncommitted", lacking]);
  if ((await recentOpinions(run)).some(({ key }) => key === opinion))
    return addToBranch(run, repository, delivery, lacking);
  const evaluator = evaluatorOf(run, state.checking);
  const [failed] = (await evaluate(scratch, checks, evaluator, { mostFailures: 1, triesTwice: true })).failures;
  if (!failed) return undefined;
  const question = `Add your uncommitted changes to ${listSome(pathsOf(lacking), 50)} to the branch, in a commit of their own?`;
  const text = sections(
    question,
    `Without them, the check ${oneLine(describeCheck(failed.check), 200)} fails:`,
    clip(run.redact(failed.forModel), 2000),
  );
  const needs = [{ kind: "milestone" as const, text, question, opinion }];
  return waitFor(run, { reason: "The work passes only with your uncommitted changes, which the branch lacks.", needs });
}

async function addToBranch(run: RunContext, repository: Repository, delivery: Delivery, changes: Change[]) {
  const { branch, base, tip } = delivery;
  const work = await workIn(run.checkout.storage, changes);
  const request = { base, parent: tip, message: OWNERS_MESSAGES.before };
  const { commit } = await commitOnBranch(repository, { branch, scratch: scratchOf(run) }, work, request);
  return { delivery: { ...delivery, tip: commit, hasUncommitted: false } };
}
