import type { Failure } from "../../check-results/outcome.js";
import { landsIn } from "../../checkout/location.js";
import { keepOnlyWhatIsDelivered, wantedOutput } from "../../checks/delivered.js";
import { decidingChecks } from "../../checks/final.js";
import { withResults } from "../../checks/trial.js";
import { type Verification, verify } from "../../checks/verify.js";
import { appendNote } from "../../context/window.js";
import type { Check } from "../../job/checks.js";
import { currentMilestone, trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { objectionOf } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../shared/current.js";
import { waitFor } from "../shared/waiting.js";
import { type Conclusion, conclude, needsConclusion } from "./conclude.js";

interface Examination {
  checks: Check[];
  /** The snapshot before the work that is being checked. */
  since: string;
  /** No work is planned after this. */
  concludes: boolean;
}

/** Runs checks. If they conclude the job, the dependencies are settled before, and the audit and the review come after. */
export async function examine(
  start: State,
  run: RunContext,
  { checks, since, concludes }: Examination,
): Promise<Conclusion> {
  const objection = objectionOf(start.turn);
  if (objection !== undefined) return { update: {}, failure: { cause: "the owner said no.", evidence: objection } };
  const update: Update = {};
  const state = () => ({ ...start, ...update });
  const failed = (failure: Failure) => ({ update, failure: { ...failure, falseClaim: true } });
  const isFinal = concludes && needsConclusion(start, run);

  const { checkout } = run;
  const { owners } = checkout.site;
  if (checkout.isTouched) await owners?.borrowed.bringBackMissing(run.signal);
  if (concludes) {
    const asBranch = start.delivery !== null;
    const trust = landsIn(start.job)
      ? wantedOutput(run, start.job, start.plan)
      : trustedPatterns(start.job, start.plan);
    const settled = await keepOnlyWhatIsDelivered(run, filesOf(start), { trust, asBranch });
    update.files = settled.files;
    if (settled.dependencies) update.checking = { ...start.checking, dependencies: settled.dependencies };
    if (settled.note) update.window = await appendNote(run, start.window, settled.note);
    if (settled.failure) return failed(settled.failure);
  }

  const own = await verify(run, { files: filesOf(state()), checking: state().checking, checks, since });
  update.files = own.files;
  if (own.personNeeded) return { update: { ...update, ...(await waitFor(run, own.personNeeded)) }, pending: true };
  const takeResults = async ({ accepted }: { accepted: boolean }) => {
    const checking = await withResults(run, state().checking, own.results, accepted);
    if (checking !== state().checking) update.checking = checking;
  };
  await takeResults({ accepted: false });
  if (own.failure) return failed(own.failure);

  if (isFinal) {
    const final = currentMilestone(start.plan) ? await finalChecksInAdvance(state(), run) : { ...own, checks };
    update.files = final.files;
    // Final checks that fail come up again when the milestone is done, and the planner then repairs the work.
    const conclusion = final.failure
      ? undefined
      : await conclude(state(), run, { ...final, before: filesOf(start).snapshot });
    Object.assign(update, conclusion?.update);
    if (conclusion?.failure || conclusion?.pending) return { ...conclusion, update };
  }
  await takeResults({ accepted: true });
  return { update };
}

/** Commands that pass here are not run again. The checks that reach outside the workspace wait for their own turn. */
async function finalChecksInAdvance(state: State, run: RunContext): Promise<Verification & { checks: Check[] }> {
  const deciding = await decidingChecks(run.query, run.thread.id, state);
  const checks = deciding.filter(({ use, call }) => use === undefined && call === undefined);
  const files = filesOf(state);
  return {
    ...(await verify(run, { files, checking: state.checking, checks, since: files.baseline, inAdvance: true })),
    checks,
  };
}
