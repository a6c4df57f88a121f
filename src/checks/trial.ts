import type { Evaluated } from "../check-results/outcome.js";
import { knownAtStart, withPasses } from "../check-results/test-results.js";
import type { Check } from "../job/checks.js";
import { describeCheck } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { Files } from "../run/files.js";
import { filesNamedIn } from "./audit/mutate.js";
import { listIgnoredConfiguration } from "./audit/originals.js";
import { evaluate } from "./evaluate.js";
import { evaluatorOf, readKnownTests } from "./evaluator.js";
import { type Checking, idOf, shapeOf } from "./record.js";

/** How many checks' results state holds. */
const MAX_REPORTS = 5;

export interface Trying {
  files: Files;
  checking: Checking;
  checks: Check[];
  /** The checks that may decide the job. How they fared is kept. */
  deciding: Check[];
  milestone: string;
}

/**
 * Tries checks before the work, and undoes what they change. One that passes may prove nothing. Opinions cost money or a
 * person's time, so they are not tried.
 */
export async function tryBeforeWork(run: RunContext, { files, checking, checks, deciding, milestone }: Trying) {
  const { checkout } = run;
  const { trials, known } = structuredClone(checking);
  const ignoredConfiguration = checking.ignoredConfiguration ?? (await listIgnoredConfiguration(checkout.site));
  const isInvariant = (check: Check) =>
    check.junit !== undefined && run.job.invariants.some((each) => idOf(each) === idOf(check));
  await checkout.begin(null);
  const { results } = await evaluate(checkout, checks, evaluatorOf(run, checking), {
    known: (check) => run.folder.passes.find(files.snapshot, idOf(check)),
  });
  for (const [id, { check, pass, output = "", counts, tests }] of results) {
    if (pass && !check.ratchet && !isInvariant(check))
      await run.record({ type: "check_passed_early", check: describeCheck(check), before: milestone });
    if (!trials[id] && deciding.some((each) => idOf(each) === id)) {
      const covered = [...(await checkout.site.snapshots.contents()).files].filter((path) =>
        checkout.protection.covers(path),
      );
      trials[id] = { passed: pass, named: pass ? [] : filesNamedIn(output, covered), shape: shapeOf(output), counts };
    }
    if (tests && known[id] === undefined)
      known[id] = await run.transcript.saveOutput(
        JSON.stringify(knownAtStart(tests.results, checkout.protection.hidesAny)),
      );
  }
  await checkout.restore(files.snapshot, { cause: "trial_of_checks" });
  return { ...checking, trials, known, ignoredConfiguration };
}

/** Takes in the reports of a verification. Only one that was accepted moves the ratchet. */
export async function withResults(
  run: RunContext,
  checking: Checking,
  results: Map<string, Evaluated>,
  accepted: boolean,
) {
  const reported = [...results.values()].flatMap(({ check, tests }) => (tests ? { check, ...tests } : []));
  if (reported.length === 0) return checking;
  const known = { ...checking.known };
  for (const { check, results: tests } of accepted ? reported.filter((each) => each.check.ratchet) : []) {
    const before = await readKnownTests(run.query, run.thread.id, checking, check);
    const after = withPasses(before ?? knownAtStart(tests, run.checkout.protection.hidesAny), tests);
    if (!before || after.passed.length > before.passed.length)
      known[idOf(check)] = await run.transcript.saveOutput(JSON.stringify(after));
  }
  return { ...checking, known, tests: reported.slice(0, MAX_REPORTS).map(({ summary }) => summary) };
}
