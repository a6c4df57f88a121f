import { Stop } from "../../base/errors.js";
import { plural } from "../../base/text.js";
import { formatCost } from "../../budget/limits.js";
import { columnsOf, LOOP, runSuite } from "../../eval/evaluate.js";
import {
  type EvalTrial,
  gainOver,
  type Measures,
  measure,
  percent,
  type Rate,
  type Spread,
  shortfalls,
} from "../../eval/measures.js";
import { readSuite } from "../../eval/suite.js";
import { servicesOf } from "../../threads/longhaul.js";
import { withLonghaul } from "../connect.js";
import { EXIT_CODES, type JsonOption, print, say } from "../output.js";
import { short, table } from "../views/status.js";

/** Exits with 1 if a threshold is not met. If a budget or a provider ends the suite early, exits as a run would. */
export async function evalCommand(file: string, flags: JsonOption & { against?: "loop" }): Promise<void> {
  const { suite, jobs } = await readSuite(file, process.env, flags.against && true);
  const trials: EvalTrial[] = [];
  let stop: Stop | undefined;
  await withLonghaul(async (longhaul) => {
    for await (const trial of runSuite(servicesOf(longhaul), suite, jobs)) {
      const outcome = trial.status === "complete" && !trial.correct ? "complete, but wrong" : trial.status;
      const struck = trial.faults.length > 0 ? `, ${plural(trial.faults.length, "fault")}` : "";
      say(
        `${trials.push(trial)}/${suite.jobs.length * columnsOf(suite).length * suite.trials}  ${trial.variant} ${trial.job}: ${outcome}${struck}  (thread ${trial.thread.slice(0, 8)})`,
      );
    }
  }).catch((error) => {
    if (!(error instanceof Stop)) throw error;
    stop = error;
  });

  const ofColumn = (name: string) => trials.filter(({ variant }) => variant === name);
  const measured = columnsOf(suite).map((name) => [name, measure(ofColumn(name))] as const);
  const variants = measured.filter(([name]) => name in suite.variants);
  const gains = suite.againstLoop
    ? variants.map(([name]) => [name, gainOver(ofColumn(LOOP), ofColumn(name))] as const)
    : [];
  const unmet = stop
    ? []
    : variants.flatMap(([name, measures]) => shortfalls(measures, suite.require).map((text) => `${name}: ${text}`));
  const currency = jobs[0]?.budget.currency ?? "";
  const ending = stop ? [`Unfinished. ${stop.message}`] : unmet.map((text) => `FAILED ${text}`);
  const result = {
    finished: !stop,
    reason: stop?.message,
    unmet,
    currency,
    variants: Object.fromEntries(measured),
    ...(suite.againstLoop && { against_loop: Object.fromEntries(gains) }),
    trials,
  };
  const isGraded = suite.jobs.some(({ grade }) => grade.length > 0);
  print(
    flags,
    result,
    [comparison(measured, currency, isGraded), ...gains.map(describeGainOverLoop), ...ending].join("\n"),
  );
  process.exitCode = stop ? EXIT_CODES[stop.status] : Number(unmet.length > 0);
}

function describeGainOverLoop([name, { pairs, difference, interval }]: readonly [
  string,
  ReturnType<typeof gainOver>,
]): string {
  const points = (share: number) =>
    (share * 100).toLocaleString("en-US", { signDisplay: "exceptZero", maximumFractionDigits: 1 });
  const range = `95% interval ${interval.map(points).join(" to ")}`;
  return `Completion of ${name} against the loop: ${points(difference)} points over ${plural(pairs, "pair")} of trials (${range})`;
}

function comparison(measured: (readonly [string, Measures])[], currency: string, isGraded: boolean): string {
  const share = ({ count, of, rate }: Rate) =>
    rate === null ? "not measured" : `${percent(rate)} (${count} of ${of})`;
  const three = (spread: Spread, format: (value: number) => string) =>
    spread ? Object.values(spread).map(format).join(" / ") : "unknown";
  const rows: Record<string, (measures: Measures) => string> = {
    Completion: ({ completion }) => share(completion),
    "  95% interval": ({ completion }) => completion.interval.map(percent).join(" to "),
    "Complete, but wrong": ({ false_done }) =>
      isGraded || false_done.count > 0 ? share(false_done) : "not measured, with no grade",
    "False claims caught": ({ false_claims_caught }) => String(false_claims_caught),
    "Faults injected": ({ faults }) => String(faults),
    Recovery: ({ recovery }) => share(recovery),
    "Duplicate actions": ({ duplicates }) => share(duplicates),
    "Tokens, p50 / p95 / max": ({ tokens }) => three(tokens, short),
    "Cost, p50 / p95 / max": ({ cost }) => three(cost, (value) => formatCost(value, currency)),
    "Time, p50 / p95 / max": ({ time_ms }) => three(time_ms, (ms) => `${(ms / 1000).toFixed(1)}s`),
  };
  const cells = Object.entries(rows).map(([name, cell]) => [name, ...measured.map(([, measures]) => cell(measures))]);
  return table([["", ...measured.map(([name]) => name)], ...cells]);
}
