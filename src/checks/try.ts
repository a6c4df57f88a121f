import { confine } from "../base/paths.js";
import type { CheckContext, CheckResult } from "../check-results/outcome.js";
import { describeTests, type KnownTests } from "../check-results/test-results.js";
import { Throwaway } from "../checkout/throwaway.js";
import type { Query } from "../db/database.js";
import { readOutput } from "../db/transcript.js";
import { type Check, kindOf } from "../job/checks.js";
import { checkKey, describeCheck } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import { callReadOnly } from "../tools/action.js";
import { runCheck } from "./check.js";
import { type Checking, idOf } from "./record.js";

/* Runs one check for a thread: in its folder, or on a copy where the hidden files are. */

export interface Tried extends CheckResult {
  /** What a model may be told of a failure. */
  forModel: string;
}

export async function readKnownTests(query: Query, thread: string, { known }: Checking, check: Check) {
  const row = known[idOf(check)];
  return row === undefined ? undefined : (JSON.parse(String(await readOutput(query, thread, row))) as KnownTests);
}

/** @param copy Where to run it, if not in the thread's folder. */
export function runIn(run: RunContext, checking: Checking, check: Check, copy?: Throwaway): Promise<CheckResult> {
  const context: CheckContext = {
    custom: run.services.checks,
    shell: copy?.shell ?? run.shell,
    call: (name, args) => callReadOnly(run.outside, name, args, run.signal),
    resolve: (path) => (copy ? confine(copy.folder, [], path) : run.workspace.resolve(path)),
    knownTests: (each) => readKnownTests(run.query, run.thread.id, checking, each),
    signal: run.signal,
  };
  return run.telemetry.check(kindOf(check), () => runCheck(check, context)).finally(() => run.secrets.expire());
}

export function onThrowaway<T>(run: RunContext, work: (copy: Throwaway) => Promise<T>): Promise<T> {
  return Throwaway.use({ site: run.workspace.site, shell: run.shell, name: "run", signal: run.signal }, work);
}

/** The caller marks the folder as in flight, since checks can change files. */
export async function tryCheck(run: RunContext, checking: Checking, check: Check): Promise<Tried> {
  run.showActivity(`checking: ${describeCheck(check)}`);
  if (!seesHiddenFiles(run, check)) {
    const result = await runIn(run, checking, check);
    return { ...result, forModel: result.evidence };
  }
  // The model's code runs in a check, so all that it writes there is thrown away, and all that it prints is withheld.
  return onThrowaway(run, async (copy) => {
    const result = await runIn(run, checking, check, copy);
    if (!result.pass) return { ...result, forModel: verdictOf(result) };
    const { protection, folder } = run.workspace;
    if (await copy.leavesAlone(await protection.list(folder))) return { ...result, forModel: "" };
    const evidence = "Protected files were changed while it ran.";
    return { ...result, pass: false, evidence, forModel: evidence };
  });
}

/**
 * Adds what the same check says without the hidden files, if it fails there too. The model could see that for itself,
 * and a check that never reads them so loses nothing of its output.
 */
export async function explainToModel(run: RunContext, checking: Checking, check: Check, { forModel }: Tried) {
  if (!seesHiddenFiles(run, check)) return forModel;
  const { junit: _report, ratchet: _ratchet, ...plain } = check;
  const visible = await runIn(run, checking, plain);
  return visible.pass ? forModel : `${forModel}\nWithout the hidden files it fails too:\n${visible.evidence}`;
}

/** Only the owner's checks do. A planner's is one of them if it is the same word for word. */
export function seesHiddenFiles({ job, plan }: Using<"job" | "plan">, check: Check): boolean {
  if (!job.workspace.hide?.length || check.call !== undefined) return false;
  const isAmong = (checks: Check[]) => checks.some((other) => checkKey(other) === checkKey(check));
  if (isAmong([...job.done_when, ...job.invariants, ...(job.milestones ?? []).flatMap(({ checks }) => checks)]))
    return true;
  // What is left of the owner's are the checks of their `for_each` items, whose names have been filled in.
  const planners = plan.milestones.filter(({ author }) => author === "planner").flatMap(({ checks }) => checks);
  return job.milestones !== undefined && !isAmong(planners);
}

function verdictOf({ tests, counts }: CheckResult): string {
  const verdict = "It fails with the hidden tests, and its output is withheld.";
  if (tests) return `${verdict} ${describeTests(tests.summary, { withNames: false })}`;
  return counts ? `${verdict} Tests: ${counts.passed} passed, ${counts.failed} failed.` : verdict;
}
