import { join } from "node:path";
import { statusIn } from "../base/paths.js";
import type { CheckContext, CheckResult, Evaluated } from "../check-results/outcome.js";
import { PASSED } from "../check-results/outcome.js";
import { describeTests } from "../check-results/test-results.js";
import { areSame } from "../checkout/backups/last-copies.js";
import type { Checkout } from "../checkout/checkout.js";
import { assertRoom } from "../checkout/location.js";
import { bringUp } from "../checkout/scratch/scratch.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import { distinct } from "../plan/plan.js";
import { runCheck } from "./check.js";
import { idOf } from "./record.js";

/** What checks need beside a checkout. */
export interface Evaluator extends Pick<CheckContext, "custom" | "call" | "knownTests" | "signal"> {
  seesHiddenFiles(check: Check): boolean;
  /** Wraps each run of a check, to show and to measure it. */
  watch(check: Check, run: () => Promise<CheckResult>): Promise<CheckResult>;
}

export interface Evaluating {
  /** The result of a check that need not be run. */
  known?(check: Check): Evaluated | undefined;
  /** The remaining checks are not run once this many have failed. */
  mostFailures?: number;
  /** A check that fails with the hidden files is run again without them, so that the model can be shown more. */
  explains?: boolean;
  /** A command that fails is run once more, and counts as flaky if it then passes. */
  triesTwice?: boolean;
  onResult?(result: Evaluated): Promise<void>;
}

export interface Evaluation {
  pass: boolean;
  /** By `idOf`, in the order in which they ran. */
  results: Map<string, Evaluated>;
  failures: Evaluated[];
}

/** Runs each check once, on the checkout's files as they are. Judges and people are not asked. */
export async function evaluate(
  checkout: Checkout,
  checks: Check[],
  evaluator: Evaluator,
  { known, mostFailures, explains, triesTwice, onResult }: Evaluating = {},
): Promise<Evaluation> {
  const results = new Map<string, Evaluated>();
  const failures: Evaluated[] = [];
  for (const check of distinct(checks.filter((each) => !isOpinion(each)))) {
    const needsHidden = !checkout.showsHidden && evaluator.seesHiddenFiles(check);
    const run = (explaining?: boolean) =>
      needsHidden ? runWithHiddenFiles(checkout, check, evaluator, explaining) : runIn(checkout, check, evaluator);
    let result: Evaluated = known?.(check) ?? (await run(explains));
    // A check with `repeat` is there to find flakiness, and one that has timed out would take as long again.
    if (triesTwice && !result.pass && check.run !== undefined && !check.repeat && !result.timedOut) {
      const again = await run();
      if (again.pass) result = { ...again, isFlaky: true };
    }
    results.set(idOf(check), result);
    await onResult?.(result);
    if (result.pass) continue;
    await assertRoom(checkout.folder);
    if (failures.push(result) === mostFailures) break;
  }
  return { pass: failures.length === 0, results, failures };
}

/** Custom and citation checks read files directly, outside the sandbox, so they cannot see its overlays. */
export const cannotSeeLayers = (checks: Check[]): boolean => checks.some(({ use, citations }) => use || citations);

async function runIn(checkout: Checkout, check: Check, evaluator: Evaluator): Promise<Evaluated> {
  const context = { ...evaluator, shell: checkout.shell, resolve: (path: string) => checkout.resolve(path) };
  const result = await evaluator.watch(check, () => runCheck(check, context));
  return { ...result, check, forModel: result.evidence };
}

/** A check runs the model's code, which could leak hidden files. Its writes are discarded and its output withheld. */
async function runWithHiddenFiles(checkout: Checkout, check: Check, evaluator: Evaluator, explains = false) {
  const { signal } = evaluator;
  const scratch = await checkout.scratch({ showsHidden: true, withoutLayers: cannotSeeLayers([check]), signal });
  const result = await runIn(scratch, check, evaluator);
  if (result.pass) {
    if (await hasSameProtectedFiles(checkout, scratch)) return { ...result, forModel: "" };
    const evidence = "Protected files were changed while it ran.";
    return { ...result, pass: false, evidence, forModel: evidence };
  }

  // The model could do this run itself, so its output is safe. A check that reads no hidden file thus loses no output.
  const { junit: _report, ratchet: _ratchet, ...plain } = check;
  const visible = explains ? await runIn(checkout, plain, evaluator) : PASSED;
  const more = visible.pass ? "" : `\nWithout the hidden files it fails too:\n${visible.evidence}`;
  return { ...result, forModel: verdictOf(result) + more };
}

async function hasSameProtectedFiles({ protection, folder }: Checkout, scratch: Checkout): Promise<boolean> {
  for (const path of await protection.list(folder)) {
    await bringUp(scratch.storage, path);
    if (!statusIn(scratch.folder)(path) || !(await areSame(join(folder, path), join(scratch.folder, path))))
      return false;
  }
  return true;
}

function verdictOf({ tests, counts }: CheckResult): string {
  const verdict = "It fails with the hidden tests, and its output is withheld.";
  if (tests) return `${verdict} ${describeTests(tests.summary, { withNames: false })}`;
  return counts ? `${verdict} Tests: ${counts.passed} passed, ${counts.failed} failed.` : verdict;
}
