import { knownAtStart, withPasses } from "../check-results/test-results.js";
import { type Check, isOpinion } from "../job/checks.js";
import { describeCheck, distinct } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { Files } from "../run/files.js";
import { listIgnoredConfiguration } from "./audit/originals.js";
import { filesNamedIn } from "./audit/spoil.js";
import { type Checking, idOf, shapeOf } from "./record.js";
import { readKnownTests, type Tried, tryCheck } from "./try.js";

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
  const { workspace } = run;
  const { trials, known } = structuredClone(checking);
  const ignoredConfiguration = checking.ignoredConfiguration ?? (await listIgnoredConfiguration(workspace.site));
  const isInvariant = (check: Check) =>
    check.junit !== undefined && run.job.invariants.some((each) => idOf(each) === idOf(check));
  await workspace.begin(null);
  for (const check of distinct(checks.filter((each) => !isOpinion(each)))) {
    const id = idOf(check);
    const tried = run.folder.passes.find(files.snapshot, id) ?? (await tryCheck(run, checking, check));
    const { pass, output = "", counts, tests } = tried;
    if (pass && !check.ratchet && !isInvariant(check))
      await run.record({ type: "check_passed_early", check: describeCheck(check), before: milestone });
    if (!trials[id] && deciding.some((each) => idOf(each) === id)) {
      const covered = [...(await workspace.site.snapshots.contents()).files].filter((path) =>
        workspace.protection.covers(path),
      );
      trials[id] = { passed: pass, named: pass ? [] : filesNamedIn(output, covered), shape: shapeOf(output), counts };
    }
    if (tests && known[id] === undefined)
      known[id] = await run.transcript.saveOutput(
        JSON.stringify(knownAtStart(tests.results, workspace.protection.hidesAny)),
      );
  }
  await workspace.restore(files.snapshot, { cause: "trial_of_checks" });
  return { ...checking, trials, known, ignoredConfiguration };
}

/** Takes in the reports of a verification. Only one that was accepted moves the ratchet. */
export async function withResults(
  run: RunContext,
  checking: Checking,
  checks: Check[],
  results: Map<string, Tried>,
  accepted: boolean,
) {
  const reported = distinct(checks).flatMap((check) => {
    const { tests } = results.get(idOf(check)) ?? {};
    return tests ? { check, ...tests } : [];
  });
  if (reported.length === 0) return checking;
  const known = { ...checking.known };
  for (const { check, results: tests } of accepted ? reported.filter((each) => each.check.ratchet) : []) {
    const before = await readKnownTests(run.query, run.thread.id, checking, check);
    const after = withPasses(before ?? knownAtStart(tests, run.workspace.protection.hidesAny), tests);
    if (!before || after.passed.length > before.passed.length)
      known[idOf(check)] = await run.transcript.saveOutput(JSON.stringify(after));
  }
  return { ...checking, known, tests: reported.slice(0, MAX_REPORTS).map(({ summary }) => summary) };
}
