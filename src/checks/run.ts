import { stripVTControlCharacters } from "node:util";
import type { Check } from "../job/checks.js";
import { fits } from "./bounded.js";
import { type CheckContext, type CheckOutcome, failed } from "./outcome.js";

/** The end of a passing command's output, where test runners give their count. */
const KEPT_CHARS = 400;

export async function checkCommand(command: string, check: Check, context: CheckContext): Promise<CheckOutcome> {
  const timeout = check.timeout ?? context.shell.timeout;
  const finished = await context.shell.run(command, { timeout, signal: context.signal });
  const output = stripVTControlCharacters(finished.output);
  const because = (cause: string) => failed(`${cause}\n${output}`.trimEnd());

  if (finished.timedOut) return because(`It timed out after ${timeout}.`);
  if (finished.exitCode === 127) return because("Exit code 127: a program was not found.");
  if (finished.exitCode !== 0) return because(`Exit code ${finished.exitCode}.`);
  return fits(check.matches, output)
    ? { pass: true, evidence: output.trimEnd().slice(-KEPT_CHARS).toWellFormed() }
    : because(`Its output does not match /${check.matches}/.`);
}
