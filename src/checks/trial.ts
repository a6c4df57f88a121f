import { clip } from "../base/text.js";
import type { Evaluated } from "../check-results/outcome.js";
import { knownAtStart, withPasses } from "../check-results/test-results.js";
import type { Check } from "../job/checks.js";
import { describeCheck, isAmong } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import type { Files } from "../run/files.js";
import { filesNamedIn } from "./audit/mutate.js";
import { listIgnoredConfiguration } from "./audit/originals.js";
import { evaluate } from "./evaluate.js";
import { evaluatorOf, readKnownTests } from "./evaluator.js";
import { type Checking, idOf, shapeOf } from "./record.js";

/** How many checks' test reports the state keeps. */
const MAX_REPORTS = 5;

const MAX_EVIDENCE = { checks: 3, chars: 3000 };

export interface Trying {
  files: Files;
  checking: Checking;
  checks: Check[];
  /** The checks that may decide the job. Their results are kept. */
  deciding: Check[];
}

/**
 * Runs checks before the work, and undoes what they change. A check that was already tried on the same files is not run
 * again. Opinions cost money or a person's time, so they are not tried.
 */
export async function tryBeforeWork(run: RunContext, { files, checking, checks, deciding }: Trying) {
  const { checkout } = run;
  const { trials, known } = structuredClone(checking);
  const ignoredConfiguration = checking.ignoredConfiguration ?? (await listIgnoredConfiguration(checkout.storage));
  const remembered = (check: Check): Evaluated | undefined => {
    const { snapshot, passed = false, evidence = "" } = trials[idOf(check)] ?? {};
    return snapshot === files.snapshot ? { check, pass: passed, evidence, forModel: evidence } : undefined;
  };
  await checkout.begin(null);
  const { results, failures } = await evaluate(checkout, checks, evaluatorOf(run, checking), {
    known: (check) => remembered(check) ?? run.folder.passes.find(files.snapshot, idOf(check)),
  });

  for (const [id, result] of results) {
    const { pass, output = "", counts, tests } = result;
    if (!trials[id] && isAmong(deciding, result.check)) {
      // With nothing protected yet, every file is a candidate, because a later plan may protect any of them.
      const all = [...(await checkout.storage.snapshots.contents()).files];
      const candidates = checkout.protection.isEmpty ? all : all.filter((path) => checkout.protection.covers(path));
      const isKept = failures.slice(0, MAX_EVIDENCE.checks).includes(result);
      const evidence = isKept ? clip(run.redact(result.forModel), MAX_EVIDENCE.chars) : undefined;
      const named = pass ? [] : filesNamedIn(output, candidates);
      trials[id] = { passed: pass, named, shape: shapeOf(output), counts, snapshot: files.snapshot, evidence };
    }
    if (tests && known[id] === undefined)
      known[id] = await run.transcript.saveOutput(
        JSON.stringify(knownAtStart(tests.results, checkout.protection.hidesAny)),
      );
  }
  await checkout.restore(files.snapshot, { cause: "trial_of_checks" });
  return { checking: { ...checking, trials, known, ignoredConfiguration }, results: [...results.values()] };
}

/** What a model is told of the checks that fail before its work. Empty if none does. */
export function describeFailuresBefore(failures: { check: Check; forModel?: string }[]): string {
  const told = failures
    .slice(0, MAX_EVIDENCE.checks)
    .map(({ check, forModel = "" }) =>
      `Before the work, this fails: ${describeCheck(check)}\n${clip(forModel, MAX_EVIDENCE.chars)}`.trimEnd(),
    );
  return told.join("\n\n");
}

/** Stores the test reports of a verification. Only an accepted verification advances the ratchet. */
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
