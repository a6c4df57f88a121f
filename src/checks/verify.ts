import { oneLine } from "../base/text.js";
import type { Evaluated, Failure } from "../check-results/outcome.js";
import { fitForPrompt } from "../context/window.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import { describeCheck, distinct } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import { type Files, noteChanges } from "../run/files.js";
import type { PersonNeeded } from "../run/waiting.js";
import { evaluate } from "./evaluate.js";
import { evaluatorOf } from "./evaluator.js";
import { askOpinions } from "./opinions.js";
import { putBackProtected, removeCompiledTests } from "./protected.js";
import { type Checking, idOf } from "./record.js";

export interface Verification {
  files: Files;
  /** What each automatic check gave, by `idOf`. */
  results: Map<string, Evaluated>;
  failure?: Failure;
  /** Every other check has passed, and a `human` check is still to be answered. */
  personNeeded?: PersonNeeded;
}

export interface Verifying {
  files: Files;
  checking: Checking;
  checks: Check[];
  /** The snapshot before the work that is being checked. */
  since: string;
  /** Set for an early run. Its results are not logged, because the checks come up again later. */
  inAdvance?: boolean;
}

/** Checking stops after this many failures, as more would tell the model nothing new. */
const MAX_FAILURES = 20;

/** Runs the automatic checks, then asks judges, then people. Each stage starts only if the one before has passed. */
export async function verify(run: RunContext, verifying: Verifying): Promise<Verification> {
  const { files: before, checks, since } = verifying;
  const verified = await runAutomaticChecks(run, verifying);
  if (verified.failure || verifying.inAdvance) return verified;
  const opinions = await askOpinions(run, distinct(checks.filter(isOpinion)), {
    since,
    snapshot: before.snapshot,
    after: verified.files.snapshot,
  });
  if (!opinions.personNeeded) return { ...verified, ...opinions };
  // The person's answer is bound to the files from before the checks, so those are put back. The checks run again
  // afterwards.
  await run.checkout.restore(before.snapshot, { cause: "checks" });
  return { ...verified, files: before, ...opinions };
}

/** Runs the checks, and compares the protected files before and after. No `failure` means that all passed. */
async function runAutomaticChecks(run: RunContext, { files: before, checking, checks, inAdvance }: Verifying) {
  const guardedBefore = await putBackProtected(run, before);
  if (guardedBefore.failure) return { ...guardedBefore, results: new Map<string, Evaluated>() };

  const { checkout, folder } = run;
  const { result, snapshot } = await checkout.change(async () => {
    await removeCompiledTests(run);
    return evaluate(checkout, checks, evaluatorOf(run, checking), {
      known: (check) => folder.passes.find(before.snapshot, idOf(check)),
      mostFailures: MAX_FAILURES,
      explains: !inAdvance,
      triesTwice: true,
      async onResult({ check, pass, evidence, isFlaky }) {
        if (isFlaky) await run.record({ type: "check_flaky", check: describeCheck(check) });
        if (!inAdvance) await run.record({ type: "checked", check: describeCheck(check), pass, evidence });
      },
    });
  });
  const { results, failures } = result;
  const after = { ...before, snapshot };
  await noteChanges(run, before.snapshot, after.snapshot, { by: "checks" });
  // The checks ran the model's code, which may have rewritten a test on its way. Added files are not counted as
  // tampering, because tests often leave some behind.
  const guardedAfter = await putBackProtected(run, after, ({ status }) => status !== "added");
  if (guardedAfter.failure) return { ...guardedAfter, results };
  if (failures.length > 0) return { ...guardedAfter, results, failure: await failureOf(run, failures) };
  const commands = checks.filter((check) => check.run !== undefined).map(idOf);
  const settled = new Map([...results].map(([id, each]) => [id, { ...each, isFlaky: false }]));
  folder.passes.keep(before.snapshot, guardedAfter.files.snapshot, commands, settled);
  return { ...guardedAfter, results };
}

export async function failureOf(run: RunContext, failures: Evaluated[]): Promise<Failure> {
  const told = failures.map(({ check, forModel }) => ({ check: describeCheck(check), evidence: run.redact(forModel) }));
  const { check = "", evidence = "" } = told[0] ?? {};
  const all = told.map((each) => `Failed: ${each.check}\n${each.evidence}`).join("\n\n");
  return {
    cause: `the check ${oneLine(check, 200)} failed. ${oneLine(evidence.split("\n", 1).join(), 200)}`,
    evidence: await fitForPrompt(run, "executor", all),
    checks: failures.map((each) => each.check),
  };
}
