import { branchLimits } from "../../attempts/delivery/branch.js";
import { takeInSettled } from "../../attempts/files/put-back.js";
import { waitFor } from "../../attempts/stops.js";
import type { Evaluated, Failure } from "../../check-results/outcome.js";
import { landsIn } from "../../checkout/location.js";
import { bringBackDeleted, keepOnlyWhatIsDelivered, wantedOutput } from "../../checks/delivered.js";
import { decidingChecks } from "../../checks/final.js";
import { withResults } from "../../checks/trial.js";
import { type Verification, verify } from "../../checks/verify.js";
import type { Check } from "../../job/checks.js";
import { currentMilestone, trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { objectionOf } from "../../run/turn.js";
import type { State } from "../../state.js";
import { Draft, filesOf } from "../../state-access.js";
import { type Conclusion, conclude, needsConclusion, noteSuppressions } from "./conclude.js";

interface Examination {
  checks: Check[];
  /** The snapshot before the work that is being checked. */
  since: string;
  /** Whether these checks conclude the job, because no work is planned after them. */
  concludes: boolean;
}

/**
 * Runs checks. If they conclude the job, the dependencies are settled before, and the audit and the review come after.
 */
export async function examine(
  start: State,
  run: RunContext,
  { checks, since, concludes }: Examination,
): Promise<Conclusion & { results: Map<string, Evaluated> }> {
  let results = new Map<string, Evaluated>();
  const objection = objectionOf(start.turn);
  // The owner's objection to these files overrides the score of any earlier attempt, so `best` is cleared.
  if (objection !== undefined)
    return { update: { best: null }, results, failure: { cause: "the owner said no.", evidence: objection } };
  const draft = new Draft(start);
  const failed = (failure: Failure) => ({ update: draft.update, results, failure: { ...failure, falseClaim: true } });

  draft.apply(await takeInSettled(start, run, await bringBackDeleted(run, filesOf(start))));
  if (concludes) {
    const { job, plan } = start;
    const trust = landsIn(job) ? wantedOutput(run, job, plan) : trustedPatterns(job, plan);
    const settled = await keepOnlyWhatIsDelivered(run, filesOf(start), {
      trust,
      branch: await branchLimits(start, run),
    });
    draft.apply(await takeInSettled(draft.state, run, settled));
    if (settled.failure) return failed(settled.failure);
  }

  const own = await verify(run, { files: filesOf(draft.state), checking: draft.state.checking, checks, since });
  ({ results } = own);
  draft.apply({ files: own.files });
  if (own.personNeeded) return { update: draft.apply(await waitFor(run, own.personNeeded)), results, pending: true };
  const takeResults = async ({ accepted }: { accepted: boolean }) => {
    const checking = await withResults(run, draft.state.checking, own.results, accepted);
    if (checking !== draft.state.checking) draft.apply({ checking });
  };
  await takeResults({ accepted: false });
  if (own.failure) return failed(own.failure);

  if (concludes) draft.apply(await noteSuppressions(draft.state, run));
  if (concludes && needsConclusion(draft.state, run)) {
    const final = currentMilestone(start.plan) ? await finalChecksInAdvance(draft.state, run) : { ...own, checks };
    draft.apply({ files: final.files });
    // If the final checks fail here, they run again once the milestone is done, and the planner then repairs the work.
    if (!final.failure) {
      const conclusion = await conclude(draft.state, run, { ...final, before: filesOf(start).snapshot });
      const update = draft.apply(conclusion.update);
      if (conclusion.failure || conclusion.pending) return { ...conclusion, update, results };
    }
  }
  await takeResults({ accepted: true });
  return { update: draft.update, results };
}

/**
 * Runs the final checks early. Commands that pass here are not run again. Checks that reach outside the workspace are
 * left for the final run.
 */
async function finalChecksInAdvance(state: State, run: RunContext): Promise<Verification & { checks: Check[] }> {
  const deciding = await decidingChecks(run.query, run.thread.id, state);
  const checks = deciding.filter(({ use, call }) => use === undefined && call === undefined);
  const files = filesOf(state);
  return {
    ...(await verify(run, { files, checking: state.checking, checks, since: files.baseline, inAdvance: true })),
    checks,
  };
}
