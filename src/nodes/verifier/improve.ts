import { branchLimits } from "../../attempts/delivery/branch.js";
import { strongerModelsLeft } from "../../attempts/escalate.js";
import { takeInSettled } from "../../attempts/files/put-back.js";
import { endRoundOfImproving, landBest, withImprovement } from "../../attempts/rounds.js";
import { waitForHelp } from "../../attempts/stops.js";
import { hasSucceeded, nextRound } from "../../attempts/strategies/improve.js";
import type { Pair } from "../../attempts/strategies/noise.js";
import { medianOf, orderOfPair, staysSteady, weigh } from "../../attempts/strategies/noise.js";
import { listSome, plural, SOUNDS_BAD } from "../../base/text.js";
import { audit } from "../../checks/audit/audit.js";
import { changesToBenchmark, measureOften, measureOnce } from "../../checks/benchmark.js";
import { keepOnlyWhatIsDelivered } from "../../checks/delivered.js";
import type { Metric } from "../../job/metric.js";
import type { Improvement, Round } from "../../plan/improvement.js";
import { describeValue, gainOf, keyOfMetric, meetsTarget } from "../../plan/improvement.js";
import type { Milestone } from "../../plan/milestone.js";
import { distinct, trustedPatterns } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import type { Improving } from "../../state-access.js";
import { Draft, filesOf } from "../../state-access.js";
import { noteSuppressions } from "./conclude.js";
import { examine } from "./examine.js";

/* The verifier's part in a `minimize` or `maximize` milestone: it measures before, during and after the rounds. */

const RUNS_AT_START = 3;
const RUNS_AT_END = 5;

/** Measures the number before the work. Earlier values are kept if the way of measuring has not changed. */
export async function beginImproving(
  state: State,
  run: RunContext,
  { id }: Milestone,
  metric: Metric,
): Promise<Update> {
  const key = keyOfMetric(metric);
  const earlier = state.improvements[id];
  if (earlier?.key === key) return withImprovement(state, { ended: undefined, helpedAt: earlier.rounds.length });

  const measured = await measureOften(run, metric, filesOf(state).verified, RUNS_AT_START);
  if ("problem" in measured) {
    const advice =
      "It must exit 0 and print a number. To take its running time, give it `measure: time` in a job file.";
    return waitForHelp(run, `Milestone ${id} cannot begin, as ${measured.problem}`, advice);
  }
  const { values, form } = measured;
  const start = medianOf(values);
  await run.record({
    type: "number_measured",
    subject: id,
    value: describeValue(start),
    when: "start",
    runs: values.length,
  });
  if (metric.target !== undefined && meetsTarget(metric, start)) {
    const reason = `Milestone ${id} has nothing to do: the number is ${describeValue(start)}, which meets the target of ${describeValue(metric.target)}.`;
    return waitForHelp(run, reason, "Amend the job with a harder target, or check the direction.");
  }
  const isSteady = metric.measure === "output" && values.every((value) => value === start);
  const counters = { helpedAt: 0, escalatedAt: 0, judgingMs: 0 };
  return withImprovement(state, { key, start, best: start, form, isSteady, rounds: [], ...counters, ended: undefined });
}

/** Returns undefined once the rounds have ended in success. The milestone is then verified like any other. */
export async function improve(state: State, run: RunContext, improving: Improving): Promise<Update | undefined> {
  const { ended, judgingMs } = improving.improvement;
  if (ended)
    return ended.measured === filesOf(state).snapshot ? undefined : measureWinner(state, run, improving, ended);
  const began = performance.now();
  const draft = new Draft(state);
  const round = await judgeRound(draft, run, improving);
  if (!round) return draft.update;
  draft.apply(withImprovement(draft.state, { judgingMs: Math.max(judgingMs, Math.round(performance.now() - began)) }));
  return draft.apply(await endRoundOfImproving(draft.state, run, round));
}

/** Decides whether to keep a round's change. Returns undefined if a person must answer a check first. */
async function judgeRound(
  draft: Draft,
  run: RunContext,
  improving: Improving,
): Promise<Omit<Round, "change"> | undefined> {
  const dropped = (why: string) => ({ kept: false, runs: 0, why });
  const { job, plan } = draft.state;
  const trust = trustedPatterns(job, plan);
  const branch = await branchLimits(draft.state, run);
  const settled = await keepOnlyWhatIsDelivered(run, filesOf(draft.state), { trust, branch });
  draft.apply(await takeInSettled(draft.state, run, settled));
  if (settled.failure) return dropped(settled.failure.cause);
  const { files } = settled;
  if ((await run.checkout.trees.diff(files.verified, files.snapshot)).length === 0)
    return dropped("it changed no file.");

  // Earlier milestones may have written the benchmark, so it is compared with the files before this round.
  const scope = {
    files: { ...files, baseline: files.verified },
    checking: draft.state.checking,
    trust,
    testConfiguration: [],
  };
  const touched = await changesToBenchmark(run, improving.metric, scope);
  if (touched.length > 0) {
    const cause = `it changed the benchmark, a test or their configuration: ${listSome(touched)}.`;
    await run.record({ type: "check_undermined", cause: `${cause} If that is to be allowed, name them in \`trust\`.` });
    return dropped(cause);
  }

  const checks = distinct([...improving.milestone.checks, ...job.invariants]);
  const { update, failure, pending, results } = await examine(draft.state, run, {
    checks,
    since: files.verified,
    concludes: false,
  });
  draft.apply(update);
  if (pending) return undefined;
  if (failure) return dropped(`${failure.cause} ${telling(failure.evidence)}`);

  const round = await compareWithBest(draft, run, improving);
  if (!round.kept) return round;
  draft.apply(await noteSuppressions(draft.state, run));
  const { checking } = draft.state;
  const found = await audit(run, { ...scope, files: filesOf(draft.state), checking, checks, results });
  if ("audit" in found) return round;
  await run.record({ type: "check_undermined", cause: found.finding.cause });
  return { ...round, kept: false, why: found.finding.cause };
}

/** The first line of a failure that says what is wrong. */
const telling = (evidence = "") =>
  evidence
    .split("\n")
    .slice(2)
    .find((line) => SOUNDS_BAD.test(line)) ?? "";

/** Measures the best files so far and the new ones in turns, until it is clear whether the new ones are better. */
async function compareWithBest(
  draft: Draft,
  run: RunContext,
  { metric, improvement }: Improving,
): Promise<Omit<Round, "change">> {
  const { verified, snapshot } = filesOf(draft.state);
  const at = { before: verified, after: snapshot };
  const pairs: Pair[] = [];
  let runs = 0;
  while (weigh(pairs, metric, improvement.isSteady) === "more") {
    const pair = { before: 0, after: 0 };
    for (const side of orderOfPair(pairs.length)) {
      const measured = await measureOnce(run, metric, at[side], improvement.form);
      runs++;
      if ("problem" in measured)
        return {
          kept: false,
          runs,
          why: side === "after" ? measured.problem : `without the change, ${measured.problem}`,
        };
      pair[side] = measured.value;
    }
    pairs.push(pair);
  }
  const isSteady = improvement.isSteady && staysSteady(pairs);
  draft.apply(withImprovement(draft.state, { isSteady }));
  const kept = weigh(pairs, metric, improvement.isSteady) === "gain";
  const [before, value] = [medianOf(pairs.map((pair) => pair.before)), medianOf(pairs.map((pair) => pair.after))];
  const against = `${describeValue(before)} (measured in ${plural(runs, "run")}).`;
  if (kept) return { kept, value, runs, why: `it beats ${against}` };
  return {
    kept,
    value,
    runs,
    why: gainOf(metric, before, value) > 0 ? `it is within the noise of ${against}` : `it does not beat ${against}`,
  };
}

/**
 * The value that won a round is biased, as it was picked for being good, so the reported value is measured afresh. The
 * measurement is repeated if the files change before the job is complete.
 */
async function measureWinner(
  state: State,
  run: RunContext,
  improving: Improving,
  ended: NonNullable<Improvement["ended"]>,
): Promise<Update> {
  const { milestone, metric, improvement } = improving;
  const { snapshot } = filesOf(state);
  const draft = new Draft(state);
  let problem = "";
  if (improvement.rounds.some(({ kept }) => kept)) {
    const runs = improvement.isSteady ? 1 : RUNS_AT_END;
    const measured = await measureOften(run, metric, snapshot, runs, improvement.form);
    if ("problem" in measured) problem = `Measured afresh, ${measured.problem}`;
    else {
      const best = medianOf(measured.values);
      await run.record({
        type: "number_measured",
        subject: milestone.id,
        value: describeValue(best),
        when: "end",
        runs,
      });
      draft.apply(withImprovement(state, { best }));
      if (ended.measured && gainOf(metric, improvement.start, best) <= 0)
        problem = "Later changes have undone the gain.";
    }
  }

  const now = draft.state.improvements[milestone.id] as Improvement;
  if (!problem && hasSucceeded(metric, now))
    return draft.apply(withImprovement(draft.state, { ended: { ...ended, measured: snapshot } }));
  draft.apply({ ...withImprovement(draft.state, { ended: undefined }), turn: NEW_ATTEMPT });
  // The new measurement misses the target, so the rounds continue. If the budget is spent, the next round halts.
  const mayGoOn = ["again", "escalate"].includes(nextRound(metric, now, strongerModelsLeft(state)));
  if (!problem && mayGoOn) return draft.update;
  const why =
    problem ||
    (ended.why === "patience"
      ? `${plural(metric.patience, "round")} in a row gained nothing.`
      : `Its ${plural(metric.rounds, "round")} are over.`);
  const reason = `Stuck on milestone ${milestone.id}: ${why} ${problem ? "" : await landBest(draft.state, run)}`.trim();
  return draft.apply(await waitForHelp(run, reason, "Approving, or a hint, gives it further rounds."));
}
