import { clip, listSome, oneLine } from "../base/text.js";
import { fitForPrompt } from "../context/window.js";
import { type Check, isOpinion, kindOf } from "../job/checks.js";
import { describeCheck, distinct } from "../plan/plan.js";
import type { RunContext, Using } from "../run/context.js";
import type { Files } from "../run/files.js";
import type { PersonNeeded } from "../run/waiting.js";
import { callReadOnly } from "../tools/action.js";
import { assertRoom } from "../workspace/location.js";
import { isByProduct } from "../workspace/protection.js";
import { subjectOf } from "../workspace/snapshots/notes.js";
import { type Change, pathsOf } from "../workspace/snapshots/trees.js";
import { runCheck } from "./check.js";
import { askOpinions } from "./opinions.js";
import type { CheckContext, CheckOutcome, Setback } from "./outcome.js";

/** Runs one check. The caller marks the folder as in flight, since checks can change files. */
export function tryCheck(run: RunContext, check: Check): Promise<CheckOutcome> {
  run.showActivity(`checking: ${describeCheck(check)}`);
  const context: CheckContext = {
    custom: run.services.checks,
    shell: run.shell,
    call: (name, args) => callReadOnly(run.outside, name, args, run.signal),
    resolve: (path) => run.workspace.resolve(path),
    signal: run.signal,
  };
  return run.telemetry.check(kindOf(check), () => runCheck(check, context));
}

export interface Verification {
  files: Files;
  setback?: Setback;
  /** Every other check has passed, and a `human` check is still to be answered. */
  personNeeded?: PersonNeeded;
}

/** Past this many, more failures would tell the model nothing. */
const MAX_FAILURES = 20;

/**
 * Runs the automatic checks, then asks judges, then people. Each stage starts only if the one before has passed.
 * @param since The snapshot before the work that is being checked.
 */
export async function verify(run: RunContext, before: Files, checks: Check[], since: string): Promise<Verification> {
  const verified = await runAutomaticChecks(
    run,
    before,
    checks.filter((check) => !isOpinion(check)),
  );
  if (verified.setback) return verified;
  const opinions = await askOpinions(run, distinct(checks.filter(isOpinion)), {
    since,
    snapshot: before.snapshot,
    after: verified.files.snapshot,
  });
  if (!opinions.personNeeded) return { ...verified, ...opinions };
  // The person's answer is bound to the files from before the checks, so those are put back. The checks run again
  // afterwards.
  await run.workspace.restore(before.snapshot, { cause: "checks" });
  return { files: before, ...opinions };
}

/**
 * Runs automatic checks, and compares the protected files before and after. The checks have passed if there is no
 * setback.
 */
async function runAutomaticChecks(run: RunContext, before: Files, checks: Check[]): Promise<Verification> {
  const guardedBefore = await putBackProtected(run, before, ({ path }) => !isByProduct(path));
  if (guardedBefore.setback) return guardedBefore;

  await run.workspace.begin(null);
  const failures: { check: string; evidence: string }[] = [];
  for (const each of distinct(checks)) {
    const { pass, evidence } = await tryCheck(run, each);
    if (!pass) await assertRoom(run.workspace.folder);
    const check = describeCheck(each);
    await run.record({ type: "checked", check, pass, evidence });
    if (!pass && failures.push({ check, evidence: run.redact(evidence) }) === MAX_FAILURES) break;
  }
  const after = { ...before, snapshot: await run.workspace.commit() };
  // The checks ran the model's code, which may have rewritten a test on its way. Added files are not counted as
  // tampering, because tests often leave some behind.
  const guardedAfter = await putBackProtected(
    run,
    after,
    ({ path, status }) => status !== "added" && !isByProduct(path),
  );
  const [first] = failures;
  if (guardedAfter.setback || !first) return guardedAfter;
  const cause = `the check ${oneLine(first.check, 200)} failed. ${oneLine(first.evidence.split("\n", 1).join(), 200)}`;
  const evidence = failures.map(({ check, evidence }) => `Failed: ${check}\n${evidence}`).join("\n\n");
  return { files: guardedAfter.files, setback: { cause, evidence: await fitForPrompt(run, "executor", evidence) } };
}

async function protectedChanges({ workspace }: Using<"workspace">, { baseline, snapshot }: Files): Promise<Change[]> {
  if (workspace.protection.patterns.length === 0) return [];
  return (await workspace.trees.diff(baseline, snapshot)).filter(({ path }) => workspace.protection.covers(path));
}

async function putBackProtected(
  run: Using<"record" | "workspace">,
  files: Files,
  isTampering: (change: Change) => boolean,
) {
  const { workspace } = run;
  const changes = await protectedChanges(run, files);
  if (changes.length === 0) return { files };

  const changed = new Set(pathsOf(changes));
  const undo = (await workspace.trees.diffWithNotes(files.snapshot, files.baseline)).filter(({ path }) =>
    changed.has(subjectOf(path) ?? ""),
  );
  const snapshot = await workspace.overlay(files.snapshot, undo);
  await workspace.restore(snapshot, { cause: "protected_files" });
  const tampered = changes.filter(isTampering).map(({ path, status }) => `${path} (${status})`);
  if (tampered.length === 0) return { files: { ...files, snapshot } };

  const list = clip(listSome(tampered, 20), 1000);
  await run.record({ type: "protected_files_changed", paths: list });
  const setback: Setback = {
    cause: `protected files were changed: ${oneLine(list, 200)}.`,
    evidence: "They have been put back. The checks must pass with those files as they are.",
  };
  return { files: { ...files, snapshot }, setback };
}
