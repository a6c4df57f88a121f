import type { KnownTests } from "../check-results/test-results.js";
import type { Query } from "../db/query.js";
import { readOutput } from "../db/transcript.js";
import { kindOf } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import { isOwners } from "../plan/authors.js";
import { describeCheck, isAmong } from "../plan/plan.js";
import type { Using } from "../run/context.js";
import { callReadOnly } from "../tools/action.js";
import type { Evaluator } from "./evaluate.js";
import type { Checking } from "./record.js";
import { idOf } from "./record.js";

/** The part of a run's context that checks need. */
export type CheckingRun = Using<
  "job" | "outside" | "plan" | "query" | "secrets" | "services" | "showActivity" | "signal" | "telemetry" | "thread"
>;

/** @param activity What the owner is shown before each check's description. */
export function evaluatorOf(run: CheckingRun, checking: Checking, activity = "checking"): Evaluator {
  return {
    custom: run.services.checks,
    signal: run.signal,
    call: (name, args) => callReadOnly(run.outside, name, args, run.signal),
    knownTests: (check) => readKnownTests(run.query, run.thread.id, checking, check),
    seesHiddenFiles: (check) => seesHiddenFiles(run, check),
    watch(check, work) {
      run.showActivity(`${activity}: ${describeCheck(check)}`);
      return run.telemetry.check(kindOf(check), work).finally(() => run.secrets.expire());
    },
  };
}

export async function readKnownTests(query: Query, thread: string, { known }: Checking, check: Check) {
  const row = known[idOf(check)];
  return row === undefined ? undefined : (JSON.parse(String(await readOutput(query, thread, row))) as KnownTests);
}

/** Only the owner's checks see hidden files. A planner's check that is identical to one of them counts too. */
export function seesHiddenFiles({ job, plan }: Using<"job" | "plan">, check: Check): boolean {
  if (!job.workspace.hide?.length || check.call !== undefined) return false;
  if (isOwners(job, check)) return true;
  // `isOwners` misses the checks of the owner's `for_each` items, because their placeholders have been filled in.
  const planners = plan.milestones.filter(({ author }) => author === "planner").flatMap(({ checks }) => checks);
  return job.milestones !== undefined && !isAmong(planners, check);
}
