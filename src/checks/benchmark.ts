import { Globs } from "../base/globs.js";
import { code, oneLine } from "../base/text.js";
import { numberIn, whyOtherNumber } from "../check-results/numbers.js";
import { pathsOf } from "../checkout/snapshots/trees.js";
import type { Metric } from "../job/metric.js";
import type { Form } from "../plan/improvement.js";
import type { RunContext } from "../run/context.js";
import { asOnScreen } from "../sandbox/screen.js";
import type { Scope } from "./audit/originals.js";
import { originalsFor } from "./audit/originals.js";
import { looksLikeTest } from "./audit/test-configuration.js";
import { variationsOf } from "./audit/variations.js";

/* Longhaul runs the benchmark itself and never trusts the model's number. Each run gets a clean scratch checkout. */

const NAMES_BENCHMARK = /(^|[^a-z])(bench(mark)?s?|perf|measure|metrics?|eval(uate)?|scor(e|ing)|timing)([^a-z]|$)/i;
const NAMES_BUILD = /build|compile|bundle/i;

export type Measured = { value: number; form: Form } | { problem: string };

/** Runs the benchmark once. @param atStart The form that its number must have. */
export async function measureOnce(run: RunContext, metric: Metric, at: string, atStart?: Form): Promise<Measured> {
  const { checkout, signal } = run;
  const { shell } = await checkout.scratch({ at, showsHidden: true, signal });
  run.showActivity(`measuring: ${metric.run}`);
  const began = performance.now();
  const finished = await shell.run(metric.run, { timeout: metric.timeout, signal });
  const seconds = Math.round(performance.now() - began) / 1000;
  run.secrets.expire();
  const output = asOnScreen(finished.output);
  const failed = (what: string) => {
    const shown = checkout.protection.hidesAny ? "" : run.redact(output).trim().slice(-300);
    return { problem: `the benchmark ${what}.${shown && ` It printed: ${code(oneLine(shown, 300))}`}` };
  };
  if (finished.timedOut) return failed(`timed out after ${metric.timeout ?? shell.timeout}`);
  if (finished.exitCode !== 0) return failed(`failed with exit code ${finished.exitCode}`);
  if (metric.measure === "time") return { value: seconds, form: { label: "", isOnlyOne: true } };
  const found = numberIn(run.redact(output), metric.matches);
  if (!found) return failed(metric.matches ? `printed no number that fits /${metric.matches}/` : "printed no number");
  const doubt = atStart && whyOtherNumber(found.form, atStart);
  return doubt
    ? failed(`cannot be read, as ${checkout.protection.hidesAny ? "its output has changed" : doubt}`)
    : found;
}

/** Runs the benchmark several times on the same files, and stops at the first run that gives no number. */
export async function measureOften(run: RunContext, metric: Metric, at: string, runs: number, atStart?: Form) {
  const values: number[] = [];
  for (;;) {
    const measured = await measureOnce(run, metric, at, atStart);
    if ("problem" in measured) return measured;
    if (values.push(measured.value) === runs) return { values, form: measured.form };
  }
}

/**
 * Lists the changed scripts, configuration and data of the benchmark and the tests. A script that prints the number is
 * part of the benchmark. A script that is only timed is not, as it may be the thing to make faster.
 */
export async function changesToBenchmark(run: RunContext, metric: Metric, scope: Scope): Promise<string[]> {
  const { files, checking, trust } = scope;
  const isPart = (script: string) =>
    NAMES_BENCHMARK.test(script) || (metric.measure === "output" && !NAMES_BUILD.test(script));
  const variations = await variationsOf(run, files, checking);
  const scripts = await originalsFor(run, variations, { run: metric.run }, scope, isPart);
  const others = (await run.checkout.trees.diff(files.baseline, files.snapshot)).filter(
    ({ path, status }) => status !== "added" && isBenchmarkOrTest(path) && !new Globs(trust).covers(path),
  );
  return [...new Set([...scripts.map(({ path }) => path), ...pathsOf(others)])];
}

const isBenchmarkOrTest = (path: string) => looksLikeTest(path) || /(^|[/._-])bench(mark)?(e?s)?([/._-]|$)/i.test(path);
