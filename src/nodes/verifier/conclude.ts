import { waitFor } from "../../attempts/stops.js";
import { digest, oneLine, sameJson } from "../../base/text.js";
import type { Evaluated, Failure } from "../../check-results/outcome.js";
import { audit, type Finding } from "../../checks/audit/audit.js";
import { recentOpinions } from "../../checks/opinions.js";
import { newSuppressions } from "../../checks/suppressions.js";
import { sections } from "../../context/prompts/shared.js";
import { isOpinion } from "../../job/check-kinds.js";
import type { Check } from "../../job/checks.js";
import { doneWhen, trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { claimOf } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { NO_TURNS } from "../reviewer.js";

/* The audit and the review, which run after the final checks pass and before the job is complete. */

export interface Conclusion {
  update: Update;
  /** The work is accepted if neither `failure` nor `pending` is set. */
  failure?: Failure;
  /** The update hands the thread to the owner or the reviewer, and the verifier runs again afterwards. */
  pending?: boolean;
}

export const needsConclusion = (state: State, run: RunContext): boolean =>
  needsReview(state, run) || hasNoEvidence(state) || !run.checkout.protection.isEmpty;

/** Whether a model wrote the plan and the checks prove nothing: all passed before the work, and none is an opinion. */
function hasNoEvidence({ job, plan, checking }: State): boolean {
  const checks = [...doneWhen(job, plan), ...plan.milestones.flatMap((milestone) => milestone.checks)];
  return !job.milestones && checking.sawFailure === false && !checks.some(isOpinion);
}

/** Unless the job sets `review`, the work is reviewed when its checks prove little. */
function needsReview(state: State, { hasOwnModel }: RunContext): boolean {
  const { suppressions = [] } = state.checking;
  return state.job.review ?? (hasOwnModel && (hasNoEvidence(state) || suppressions.length > 0));
}

export async function noteSuppressions(state: State, run: RunContext): Promise<Update> {
  const { baseline, snapshot } = filesOf(state);
  const found = await newSuppressions(run.checkout.trees, baseline, snapshot);
  const suppressions = found.map((each) => ({ ...each, line: run.redact(each.line) }));
  return sameJson(suppressions, state.checking.suppressions ?? [])
    ? {}
    : { checking: { ...state.checking, suppressions } };
}

/** Asks the owner about a job that changed nothing. Returns undefined if it did something or the owner has agreed. */
async function askIfIdle(state: State, run: RunContext): Promise<Conclusion | undefined> {
  const { baseline, snapshot } = filesOf(state);
  if (!hasNoEvidence(state) || state.effects.seen > 0 || (await run.checkout.trees.diff(baseline, snapshot)).length > 0)
    return undefined;
  const opinion = digest(["nothing changed", snapshot]);
  if ((await recentOpinions(run)).some(({ key }) => key === opinion)) return undefined;
  const question = "Is the goal met, although the model changed no file and the checks passed before it began?";
  const claim = claimOf(state.turn);
  const needs = [
    { kind: "milestone" as const, text: sections(question, claim && `The model says: ${claim}`), question, opinion },
  ];
  return { update: await waitFor(run, { reason: "The job has changed nothing.", needs }), pending: true };
}

/**
 * @param state The state, with the files as the final checks left them.
 * @param before The snapshot on which those checks began. An audit or a review of that snapshot stays valid, because
 * checks may write a log each time they run.
 */
export async function conclude(
  state: State,
  run: RunContext,
  { checks, results, before }: { checks: Check[]; results: Map<string, Evaluated>; before: string },
): Promise<Conclusion> {
  const files = filesOf(state);
  const isCurrent = (found?: { snapshot: string } | null) => [before, files.snapshot].includes(found?.snapshot ?? "");
  let { checking } = state;
  const idle = await askIfIdle(state, run);
  if (idle) return idle;
  if (!run.checkout.protection.isEmpty) {
    const { job, plan } = state;
    const scope = {
      files,
      checking,
      trust: trustedPatterns(job, plan),
      testConfiguration: plan.proposed.machinery ?? [],
    };
    const found =
      checking.audit && isCurrent(checking.audit)
        ? { audit: checking.audit }
        : await audit(run, { ...scope, checks, results });
    if ("finding" in found) return dispute(state, run, found.finding);
    checking = { ...checking, audit: { ...found.audit, snapshot: files.snapshot } };
  }
  // A job that changed nothing needs no review by default, because the owner has just looked at it.
  if (!needsReview(state, run) || (!state.job.review && files.snapshot === files.baseline))
    return { update: { checking } };

  const { review } = state;
  if (!review?.verdict || !isCurrent(review))
    return { update: { checking, review: { snapshot: files.snapshot, window: NO_TURNS, replies: 0 } }, pending: true };
  const { pass, reason } = review.verdict;
  if (pass) return { update: { checking, review: { ...review, snapshot: files.snapshot } } };
  const failure = {
    cause: `the review sent it back. ${oneLine(reason, 200)}`,
    evidence: reason,
    falseClaim: true,
    checks: [],
  };
  return { update: { checking, review: null }, failure };
}

/** Sends the work back to the model once. If the model submits the same change again, the owner decides. */
async function dispute(
  { checking }: State,
  run: RunContext,
  { key, cause, advice, diff }: Finding,
): Promise<Conclusion> {
  if (checking.disputed !== key) {
    await run.record({ type: "check_undermined", cause });
    const failure = { cause, evidence: advice, falseClaim: true };
    return { update: { checking: { ...checking, disputed: key } }, failure };
  }
  const question = `Accept this change, although ${cause.replace(/\.$/, "")}?`;
  const text = sections(question, "The model was told so, and stands by it.", run.redact(diff));
  const needs = [{ kind: "milestone" as const, text, question, opinion: key, patch: run.redact(diff) }];
  return {
    update: await waitFor(run, { reason: "The work changes a check, and only you can accept that.", needs }),
    pending: true,
  };
}
