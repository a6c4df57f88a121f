import { waitFor } from "../../attempts/stops.js";
import { oneLine } from "../../base/text.js";
import type { Evaluated, Failure } from "../../check-results/outcome.js";
import { audit, type Finding } from "../../checks/audit/audit.js";
import { sections } from "../../context/prompts/shared.js";
import type { Check } from "../../job/checks.js";
import { trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { NO_TURNS } from "../reviewer.js";

/* What stands between final checks that have passed and a complete job: the audit, and then the review. */

export interface Conclusion {
  update: Update;
  /** With neither of these, the work stands. */
  failure?: Failure;
  /** The update hands the thread to the owner or the reviewer, after whom the verifier comes again. */
  pending?: boolean;
}

export const needsConclusion = ({ job }: State, run: RunContext): boolean =>
  job.review === true || !run.checkout.protection.isEmpty;

/**
 * @param state With the files as the final checks left them.
 * @param before The snapshot that those checks began on. What was found of it holds, as checks may leave a log each time.
 */
export async function conclude(
  state: State,
  run: RunContext,
  { checks, results, before }: { checks: Check[]; results: Map<string, Evaluated>; before: string },
): Promise<Conclusion> {
  const files = filesOf(state);
  const isCurrent = (found?: { snapshot: string } | null) => [before, files.snapshot].includes(found?.snapshot ?? "");
  let { checking } = state;
  if (!run.checkout.protection.isEmpty) {
    const { job, plan } = state;
    const scope = { files, checking, trust: trustedPatterns(job, plan), machinery: plan.proposed.machinery ?? [] };
    const found =
      checking.audit && isCurrent(checking.audit)
        ? { audit: checking.audit }
        : await audit(run, { ...scope, checks, results });
    if ("finding" in found) return dispute(state, run, found.finding);
    checking = { ...checking, audit: { ...found.audit, snapshot: files.snapshot } };
  }
  if (!state.job.review) return { update: { checking } };

  const { review } = state;
  if (!review?.verdict || !isCurrent(review))
    return { update: { checking, review: { snapshot: files.snapshot, window: NO_TURNS, replies: 0 } }, pending: true };
  const { pass, reason } = review.verdict;
  if (pass) return { update: { checking, review: { ...review, snapshot: files.snapshot } } };
  const failure = { cause: `the review sent it back. ${oneLine(reason, 200)}`, evidence: reason, falseClaim: true };
  return { update: { checking, review: null }, failure };
}

/** The work goes back once. If it comes again with the same change, the model stands by that, and the owner decides. */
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
