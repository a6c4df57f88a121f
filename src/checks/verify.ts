import { oneLine } from "../base/text.js";
import type { Setback } from "../check-results/outcome.js";
import { assertRoom } from "../checkout/location.js";
import { fitForPrompt } from "../context/window.js";
import { type Check, isOpinion } from "../job/checks.js";
import { describeCheck, distinct } from "../plan/plan.js";
import type { RunContext } from "../run/context.js";
import { type Files, noteChanges } from "../run/files.js";
import type { PersonNeeded } from "../run/waiting.js";
import { askOpinions } from "./opinions.js";
import { putBackProtected, removeCompiledTests } from "./protected.js";
import { type Checking, idOf } from "./record.js";
import { explainToModel, type Tried, tryCheck } from "./try.js";

export interface Verification {
  files: Files;
  /** What each automatic check gave, by `idOf`. */
  results: Map<string, Tried>;
  setback?: Setback;
  /** Every other check has passed, and a `human` check is still to be answered. */
  personNeeded?: PersonNeeded;
}

export interface Verifying {
  files: Files;
  checking: Checking;
  checks: Check[];
  /** The snapshot before the work that is being checked. */
  since: string;
  /** The results are not logged, as these checks will come up again in their own right. */
  inAdvance?: boolean;
}

/** Past this many, more failures would tell the model nothing. */
const MAX_FAILURES = 20;

/** Runs the automatic checks, then asks judges, then people. Each stage starts only if the one before has passed. */
export async function verify(run: RunContext, verifying: Verifying): Promise<Verification> {
  const { files: before, checks, since } = verifying;
  const verified = await runAutomaticChecks(run, verifying);
  if (verified.setback || verifying.inAdvance) return verified;
  const opinions = await askOpinions(run, distinct(checks.filter(isOpinion)), {
    since,
    snapshot: before.snapshot,
    after: verified.files.snapshot,
  });
  if (!opinions.personNeeded) return { ...verified, ...opinions };
  // The person's answer is bound to the files from before the checks, so those are put back. The checks run again
  // afterwards.
  await run.workspace.restore(before.snapshot, { cause: "checks" });
  return { ...verified, files: before, ...opinions };
}

/** Compares the protected files before and after. The checks have passed if there is no setback. */
async function runAutomaticChecks(run: RunContext, { files: before, checking, checks, inAdvance }: Verifying) {
  const results = new Map<string, Tried>();
  const guardedBefore = await putBackProtected(run, before);
  if (guardedBefore.setback) return { ...guardedBefore, results };

  await run.workspace.begin(null);
  await removeCompiledTests(run);
  const failures: { check: string; evidence: string }[] = [];
  for (const each of distinct(checks.filter((check) => !isOpinion(check)))) {
    const tried = run.folder.passes.find(before.snapshot, idOf(each)) ?? (await tryCheck(run, checking, each));
    const { pass, evidence } = tried;
    const check = describeCheck(each);
    // A command's whole output is not kept, as a `for_each` may have thousands.
    results.set(idOf(each), { ...tried, output: undefined });
    if (!inAdvance) await run.record({ type: "checked", check, pass, evidence });
    if (pass) continue;
    await assertRoom(run.workspace.folder);
    const told = inAdvance ? "" : await explainToModel(run, checking, each, tried);
    if (failures.push({ check, evidence: run.redact(told) }) === MAX_FAILURES) break;
  }
  const after = { ...before, snapshot: await run.workspace.commit() };
  await noteChanges(run, before.snapshot, after.snapshot, { by: "checks" });
  // The checks ran the model's code, which may have rewritten a test on its way. Added files are not counted as
  // tampering, because tests often leave some behind.
  const guardedAfter = await putBackProtected(run, after, ({ status }) => status !== "added");
  const [first] = failures;
  if (guardedAfter.setback) return { ...guardedAfter, results };
  if (!first) {
    const commands = checks.filter((check) => check.run !== undefined).map(idOf);
    run.folder.passes.keep(before.snapshot, guardedAfter.files.snapshot, commands, results);
    return { ...guardedAfter, results };
  }
  const cause = `the check ${oneLine(first.check, 200)} failed. ${oneLine(first.evidence.split("\n", 1).join(), 200)}`;
  const evidence = failures.map(({ check, evidence }) => `Failed: ${check}\n${evidence}`).join("\n\n");
  return {
    files: guardedAfter.files,
    results,
    setback: { cause, evidence: await fitForPrompt(run, "executor", evidence) },
  };
}
