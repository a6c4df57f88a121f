import { statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../base/errors.js";
import { filesMatching } from "../base/globs.js";
import { oneLine } from "../base/text.js";
import { parseJunit, type TestResult } from "../check-results/junit.js";
import type { CheckContext, CheckResult } from "../check-results/outcome.js";
import { countsIn } from "../check-results/runners.js";
import { compare, describeTests, knownAtStart, objectionTo, summarize } from "../check-results/test-results.js";
import { readText } from "../checkout/read.js";
import type { Check } from "../job/checks.js";
import { describeCheck } from "../plan/plan.js";
import type { Finished } from "../sandbox/process.js";
import { asOnScreen } from "../sandbox/screen.js";
import { fits } from "./bounded.js";

/** How much is kept of the end of a passing command's output, where test runners print their counts. */
const KEPT_CHARS = 400;

export async function checkRepeatedly(command: string, check: Check, context: CheckContext): Promise<CheckResult> {
  const { repeat = 1 } = check;
  for (let round = 1; ; round++) {
    const result = await checkCommand(command, check, context);
    if (!result.pass && repeat > 1) return { ...result, evidence: `Run ${round} of ${repeat}: ${result.evidence}` };
    if (!result.pass || round === repeat) return result;
  }
}

async function checkCommand(command: string, check: Check, context: CheckContext): Promise<CheckResult> {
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
    check.ratchet && results?.some(({ status }) => status === "failed")
      ? undefined
      : problemWithExit(finished, timeout),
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
    timedOut: finished.timedOut,
    missingProgram: missingProgramOf(finished),
    tests: results && summary && { results, summary },
  };
}

function missingProgramOf({ exitCode, output }: Finished): string | undefined {
  return exitCode === 127 ? /([^\s:'"]+)['"]?: (?:command )?not found/.exec(output)?.[1] : undefined;
}

function problemWithExit({ timedOut, exitCode }: Finished, timeout: string): string | undefined {
  if (timedOut) return `It timed out after ${timeout}.`;
  if (exitCode === 127) return "Exit code 127: a program was not found.";
  return exitCode === 0 ? undefined : `Exit code ${exitCode}.`;
}

/** Notes the reports' times before the command. The returned function reads the new results, or says what is wrong. */
async function expectReport(pattern: string, context: CheckContext): Promise<() => Promise<TestResult[] | string>> {
  const before = await reportsAt(pattern, context);
  return async () => {
    const after = await reportsAt(pattern, context);
    if (after.size === 0) return `The report ${pattern} is missing: the command did not write it.`;
    // A folder may still hold the reports of tests that no longer run.
    const written = [...after].filter(([path, time]) => time !== before.get(path)).map(([path]) => path);
    if (written.length === 0)
      return `The report ${pattern} is stale: it was there before, and the command did not write it.`;
    const results: TestResult[] = [];
    for (const path of written) {
      try {
        results.push(...parseJunit(readText((await context.resolve(path)).absolute, path)));
      } catch (error) {
        return `The report ${path} is malformed: ${oneLine(messageOf(error).split("\n", 1).join(), 200)}.`;
      }
    }
    return results.length > 0 ? results : `The report ${pattern} lists no test.`;
  };
}

/** The time of last change of one file, or of each XML file that a folder or a glob covers. */
async function reportsAt(pattern: string, { resolve }: CheckContext): Promise<Map<string, bigint>> {
  const statusOf = async (path: string) =>
    statSync((await resolve(path)).absolute, { throwIfNoEntry: false, bigint: true });
  const isOneFile = (await statusOf(pattern))?.isFile();
  const paths = isOneFile ? [pattern] : await filesMatching((await resolve(".")).absolute, [pattern], resolve);
  const times = new Map<string, bigint>();
  for (const path of paths.filter((each) => isOneFile || /\.xml$/i.test(each)))
    times.set(path, (await statusOf(path))?.ctimeNs ?? 0n);
  return times;
}
