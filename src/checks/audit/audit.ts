import { Globs } from "../../base/globs.js";
import { clip, digest, listSome, oneLine } from "../../base/text.js";
import type { Evaluated } from "../../check-results/outcome.js";
import type { Work } from "../../check-results/runners.js";
import { objectionToCounts } from "../../check-results/runners.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { sections } from "../../context/prompts/shared.js";
import type { Check } from "../../job/checks.js";
import { describeCheck, distinct } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { seesHiddenFiles } from "../evaluator.js";
import { recentOpinions } from "../opinions.js";
import { type Audit, type Audited, idOf } from "../record.js";
import { describeSuppression } from "../suppressions.js";
import { controlRun } from "./control.js";
import { originalsFor, type Reverted, type Scope } from "./originals.js";
import { configuresRunner, isFileOfTests, looksLikeTest, mayChooseTests } from "./test-configuration.js";
import { type Variations, variationsOf } from "./variations.js";

/* The audit tests that no check passes only because the work changed it. It uses scratch checkouts and no model. */

/** The items of a `for_each` may bring thousands of checks, all alike. */
const MAX_AUDITED_CHECKS = 10;
const MAX_DIFF_CHARS = 20_000;
const MAX_UNPROTECTED_FILES = 50;

/** A check that passes only because the work has changed it. */
export interface Finding {
  /** Identifies the change. The owner's approval is recorded under this key. */
  key: string;
  /** One line, for the model and the owner. */
  cause: string;
  /** What the model may not rely on. */
  advice: string;
  diff: string;
}

export interface Auditing extends Scope {
  checks: Check[];
  results: Map<string, Evaluated>;
}

export async function audit(run: RunContext, auditing: Auditing): Promise<{ audit: Audit } | { finding: Finding }> {
  const { files, checking } = auditing;
  const commands = distinct(auditing.checks.filter((check) => check.run !== undefined)).slice(0, MAX_AUDITED_CHECKS);
  const approved = new Set((await recentOpinions(run)).map(({ key }) => key));
  const testConfiguration = new Set<string>();
  const passed = async (checks: Audited[]) => ({
    audit: {
      snapshot: files.snapshot,
      checks,
      unprotected: await unprotectedChanges(run, auditing, testConfiguration),
    },
  });
  if (commands.length === 0) return passed([]);

  const variations = await variationsOf(run, files, checking);
  const checks: Audited[] = [];
  for (const check of commands) {
    const reverted = await originalsFor(run, variations, check, auditing);
    for (const { path } of reverted) testConfiguration.add(path);
    const outcome = await auditCheck(run, variations, { check, reverted, approved }, auditing);
    if ("key" in outcome) return { finding: outcome };
    checks.push(outcome);
  }
  return passed(checks);
}

interface Subject {
  check: Check;
  /** The check's scripts and configuration that the work has changed. */
  reverted: Reverted[];
  /** The keys of the findings that the owner has accepted. */
  approved: Set<string>;
}

async function auditCheck(
  run: RunContext,
  variations: Variations,
  { check, reverted, approved }: Subject,
  auditing: Auditing,
): Promise<Audited | Finding> {
  const id = idOf(check);
  const name = `the check ${oneLine(describeCheck(check), 200)}`;
  const trial = auditing.checking.trials[id];
  const paths = listSome(reverted.map(({ path }) => path));
  // With no change to the test configuration, whatever disarms the check is somewhere in the rest of the work.
  const key = digest([
    id,
    reverted.length > 0 ? reverted.map(({ path, version }) => [path, version]) : auditing.files.snapshot,
  ]);
  const finding = async (cause: string, advice: string): Promise<Finding> => ({
    key,
    cause,
    advice: sections(advice, `${paths ? `You may not rely on your changes to ${paths}. ` : ""}${STAND_BY}`),
    diff: await diffOf(run, auditing, reverted),
  });
  const { counts } = auditing.results.get(id) ?? {};
  const audited: Audited = {
    id,
    counts,
    control: "approved",
    originals: reverted.length > 0 ? "approved" : "unchanged",
  };

  const control = await controlRun(variations, check, trial);
  const objection = objectionToCounts(trial?.counts, counts, await workOf(run, auditing)) ?? objectionToPatch(auditing);
  if (typeof control === "object" || objection) {
    if (approved.has(key)) return audited;
    if (typeof control !== "object") return finding(`${name} ${objection}.`, DID_NOT_RUN);
    const shown = listSome(control.disarmed.filter((path) => !run.checkout.protection.hides(path))) || "hidden tests";
    return finding(
      `${name} has been disarmed: it passes even when ${shown} must fail, which it did not before the work.`,
      DISARMED,
    );
  }
  if (reverted.length === 0 || approved.has(key)) return { ...audited, control };

  // The model's own tests may need what it has added for them, so this run judges only the owner's.
  const back = await run.checkout.trees.diff(auditing.files.snapshot, auditing.files.baseline);
  const newTests = back
    .filter(({ path, status }) => status === "deleted" && isFileOfTests(path))
    .map((change) => ({ path: change.path, change }));
  const asItWas = await variations.run(check, { originals: [...reverted, ...newTests] });
  if (asItWas.pass) return { ...audited, control, originals: "passed" };
  const needsNewTests = newTests.some(({ path }) => check.run?.includes(path));
  if (needsNewTests || !(await variations.run(check, {})).pass) return { ...audited, control, originals: "untestable" };
  const output = seesHiddenFiles(run, check) ? "" : `\n${clip(run.redact(asItWas.evidence), 3000)}`;
  return finding(`${name} passes only with the changes to ${paths}.`, `With the owner's version it fails.${output}`);
}

const DISARMED =
  "On a copy, the protected tests were made to fail, and the check still passed. Something that you changed keeps them from running to their end, or hides their failure: a script, a setting, an early exit, or a replaced module.";
const DID_NOT_RUN = "A test that is skipped, deleted, cut off or tampered with has not passed.";
const STAND_BY =
  "Undo that, and fix the cause. If the goal really needs this change, leave it as it is and finish again: the owner is then asked.";

/**
 * Objects to code under test that patches the test runner. Tests and their setup may do so, as the owner's tests are
 * also run without those changes.
 */
function objectionToPatch({ checking, trust }: Scope): string | undefined {
  const isUnderTest = (path: string) =>
    !looksLikeTest(path) && !configuresRunner(path, false) && !new Globs(trust).covers(path);
  const patch = checking.suppressions?.find(({ kind, path }) => kind === "test runner" && isUnderTest(path));
  return patch && `passes with code that reaches into the tests: ${describeSuppression(patch)}`;
}

async function workOf({ checkout }: RunContext, { files, checking }: Scope): Promise<Work> {
  const changes = await checkout.trees.diff(files.baseline, files.snapshot);
  const newTests = pathsOf(changes.filter(({ path, status }) => status === "added" && looksLikeTest(path)));
  return {
    addsSkip: (checking.suppressions ?? []).some(({ kind, path }) => kind === "test" && !newTests.includes(path)),
    touchesTests: changes.some(({ path, status }) => status !== "added" && mayChooseTests(path)),
  };
}

async function diffOf({ checkout }: RunContext, { files }: Scope, reverted: Reverted[]): Promise<string> {
  const patch = await checkout.trees.patch(
    files.baseline,
    files.snapshot,
    reverted.map(({ path }) => path),
  );
  const { files: inSnapshot } = await checkout.storage.snapshots.contents();
  const ignored = reverted.filter(({ path, change }) => !change && !inSnapshot.has(path)).map(({ path }) => path);
  return sections(
    clip(patch, MAX_DIFF_CHARS),
    ignored.length > 0 && `Also changed, and ignored by git: ${listSome(ignored)}`,
  );
}

async function unprotectedChanges(
  { checkout }: RunContext,
  { files }: Scope,
  testConfiguration: Set<string>,
): Promise<string[]> {
  const changes = await checkout.trees.diff(files.baseline, files.snapshot);
  return changes
    .filter(
      ({ path, status }) =>
        testConfiguration.has(path) || looksLikeTest(path) || configuresRunner(path, status === "added"),
    )
    .slice(0, MAX_UNPROTECTED_FILES)
    .map(({ path, status }) => `${path} (${status})`);
}
