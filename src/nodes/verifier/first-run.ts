import { join } from "node:path";
import { waitForHelp } from "../../attempts/stops.js";
import { textAt } from "../../base/looking.js";
import { clip, oneLine } from "../../base/text.js";
import type { Evaluated } from "../../check-results/outcome.js";
import { tryBeforeWork } from "../../checks/trial.js";
import { isOwners } from "../../plan/authors.js";
import { describeCheck, isAmong } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";

/* The owner's checks run once before anything is spent, and their results are evidence for later decisions. */

/** Does the first run for a job that a model will plan. If the owner wrote the milestones, the first one does it. */
export async function runBeforePlanning(state: State, run: RunContext): Promise<Update> {
  const { job, checking } = state;
  const checks = [...job.done_when, ...job.invariants];
  const tried = await tryBeforeWork(run, { files: filesOf(state), checking, checks, deciding: checks });
  return (await askIfHopeless(state, run, tried.results)) ?? { checking: { ...tried.checking, firstRun: "done" } };
}

/** Stops once for the owner if one of their checks cannot pass whatever the work does. On resume the checks rerun. */
export async function askIfHopeless(state: State, run: RunContext, results: Evaluated[]): Promise<Update | undefined> {
  const { job, checking } = state;
  if (checking.firstRun !== undefined) return undefined;
  for (const result of results.filter(({ pass, check }) => !pass && isOwners(job, check))) {
    const advice = adviceOn(result, run);
    if (!advice) continue;
    const reason = run.redact(
      `Nothing has been spent, as the check ${oneLine(describeCheck(result.check), 200)} ${advice}`,
    );
    const evidence = `${clip(run.redact(result.evidence), 1500)}\nApprove to go on all the same.`;
    return { checking: { ...checking, firstRun: "asked" }, ...(await waitForHelp(run, reason, evidence)) };
  }
  return undefined;
}

function adviceOn({ check, timedOut, missingProgram }: Evaluated, { job, checkout }: RunContext): string | undefined {
  if (timedOut) return "does not end in its time. Raise its `timeout`, or make it end by itself.";
  const startedBy = [
    check.run,
    ...["package.json", "Makefile"].map((name) => textAt(join(checkout.folder, name))),
  ].join();
  // The work may be meant to make the program, or to install it.
  const isToCome = (program: string) =>
    program.includes("/") || job.goal.includes(program) || !startedBy.includes(program);
  if (missingProgram && !isToCome(missingProgram))
    return `needs ${missingProgram}, which is not installed. Install it.`;
  if (!isAmong(job.invariants, check) || isAmong(job.done_when, check)) return undefined;
  const otherwise = check.ratchet
    ? ""
    : ", or give it `junit` and `ratchet: true`, which holds only the tests that pass";
  return `is an invariant, and fails already. Mend it${otherwise}.`;
}
