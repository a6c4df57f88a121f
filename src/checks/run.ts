import { statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../base/errors.js";
import { oneLine } from "../base/text.js";
import { countsIn } from "../check-results/counts.js";
import { parseJunit, type TestResult } from "../check-results/junit.js";
import type { CheckContext, CheckResult } from "../check-results/outcome.js";
import { compare, describeTests, knownAtStart, objectionTo, summarize } from "../check-results/test-results.js";
import { readText } from "../checkout/read.js";
import type { Check } from "../job/checks.js";
import { describeCheck } from "../plan/plan.js";
import type { Finished } from "../sandbox/process.js";
import { asOnScreen } from "../sandbox/screen.js";
import { fits } from "./bounded.js";

/** The end of a passing command's output, where test runners give their count. */
const KEPT_CHARS = 400;

export async function checkCommand(command: string, check: Check, context: CheckContext): Promise<CheckResult> {
  const timeout = check.timeout ?? context.shell.timeout;
  const readReport = check.junit === undefined ? undefined : await expectReport(check.junit, context);
  const finished = await context.shell.run(command, { timeout, signal: context.signal });
  const output = stripVTControlCharacters(finished.output);
  const report = finished.timedOut ? undefined : await readReport?.();
  const results = Array.isArray(report) ? report : undefined;
  const comparison = results && compare((await context.knownTests?.(check)) ?? knownAtStart(results, false), results);
  const summary = comparison && summarize(describeCheck(check), comparison);

  const problems = [
    // With a ratchet, the tests that still fail make the runner exit with an error.
    results && check.ratchet ? undefined : problemWithExit(finished, timeout),
    typeof report === "string" ? report : comparison && objectionTo(comparison, check.ratchet === true),
  ].filter(Boolean);
  if (problems.length === 0 && !fits(check.matches, output))
    problems.push(`Its output does not match /${check.matches}/.`);

  const pass = problems.length === 0;
  const screen = asOnScreen(finished.output);
  const shown = pass ? screen.trimEnd().slice(-KEPT_CHARS).toWellFormed() : screen;
  const lines = [problems.join(" "), ...(summary ? describeTests(summary) : []), shown];
  const evidence = lines.filter(Boolean).join("\n").trimEnd();
  return {
    pass,
    evidence,
    output: pass ? undefined : output,
    counts: countsIn(output),
    tests: results && summary && { results, summary },
  };
}

function problemWithExit({ timedOut, exitCode }: Finished, timeout: string): string | undefined {
  if (timedOut) return `It timed out after ${timeout}.`;
  if (exitCode === 127) return "Exit code 127: a program was not found.";
  return exitCode === 0 ? undefined : `Exit code ${exitCode}.`;
}

/** Notes how a report stands before the command. The function returns its tests afterwards, or what is wrong with it. */
async function expectReport(path: string, context: CheckContext): Promise<() => Promise<TestResult[] | string>> {
  const stamp = async () =>
    statSync((await context.resolve(path)).absolute, { throwIfNoEntry: false, bigint: true })?.ctimeNs;
  const before = await stamp();
  return async () => {
    const after = await stamp();
    if (after === undefined) return `The report ${path} is missing: the command did not write it.`;
    if (after === before) return `The report ${path} is stale: it was there before, and the command did not write it.`;
    try {
      const results = parseJunit(readText((await context.resolve(path)).absolute, path));
      return results.length > 0 ? results : `The report ${path} lists no test.`;
    } catch (error) {
      return `The report ${path} is malformed: ${oneLine(messageOf(error).split("\n", 1).join(), 200)}.`;
    }
  };
}
