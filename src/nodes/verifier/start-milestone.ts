import { describeUndoneBest } from "../../attempts/best.js";
import { failAttempt, planAgain } from "../../attempts/failure.js";
import { beginItems, nextItem } from "../../attempts/items.js";
import { beginRace, toolsBarredToRacers } from "../../attempts/race.js";
import { waitForHelp } from "../../attempts/stops.js";
import { clip } from "../../base/text.js";
import { describeShare, overrun, shareFor } from "../../budget/share.js";
import { scoreOf } from "../../check-results/score.js";
import { describeFailuresBefore, tryBeforeWork } from "../../checks/trial.js";
import { sections } from "../../context/prompts/shared.js";
import { appendNote, emptied } from "../../context/window.js";
import { keepEditsBeforeMilestone } from "../../executors/edits.js";
import type { Check } from "../../job/checks.js";
import { appendRelevantFacts } from "../../memory/recall.js";
import { isRaced, racersFor } from "../../plan/children.js";
import { metricOf } from "../../plan/improvement.js";
import type { ExpandingMilestone, ForEachMilestone } from "../../plan/milestone.js";
import { isExpanding, isForEach, isItem, isParallel, type Milestone } from "../../plan/milestone.js";
import {
  decidingMilestone,
  describeCheck,
  doneWhen,
  findMilestone,
  isAmong,
  updateMilestone,
} from "../../plan/plan.js";
import { NO_REPEATS } from "../../plan/repeats.js";
import type { RunContext, Using } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { showFolder } from "./first-look.js";
import { askIfHopeless } from "./first-run.js";
import { beginImproving } from "./improve.js";

/** Begins a milestone: tries its checks, and then hands it to the executor, the planner or its first item. */
export async function startMilestone(state: State, run: RunContext, pending: Milestone): Promise<Update> {
  const edits = await keepEditsBeforeMilestone(state, run);
  if (edits) return edits;
  const parent = findMilestone(state.plan, pending.parent);
  const spentPart = isExpanding(parent) && parent.share && overrun(parent.share, run.ledger.spent, Date.now());
  if (parent && spentPart) return replanOverrun(state, run, parent, spentPart);

  const raced = { ...pending, racers: racersAtStart(state, pending) };
  const milestone: Milestone = {
    ...(isForEach(raced) ? await asFarAsToolsAllow(run, raced) : raced),
    status: "active",
    escalations: undefined,
    attempts: pending.attempts + 1,
    since: pending.since ?? state.effects.seen,
  };
  const { id, title } = milestone;
  const items = isForEach(milestone) && (await beginItems(state, run, milestone));
  if (isForEach(milestone) && !items) return noItems(state, run, milestone);
  const tried = await tryChecks(state, run, pending);
  if (tried.asking) return tried.asking;
  const { checking, before } = tried;
  const metric = metricOf(state.job, milestone);
  const measured = metric && (await beginImproving(state, run, milestone, metric));
  if (measured?.waiting) return measured;
  await run.record({ type: "milestone_started", name: id, title });
  const plan = updateMilestone(state.plan, id, { ...milestone, before });
  const begun = {
    ...measured,
    plan,
    ...(JSON.stringify(checking) !== JSON.stringify(state.checking) && { checking }),
    setbacks: 0,
    turn: { ...NEW_ATTEMPT, ...(run.ledger.spent.steps === 0 && { point: "step:0" }) },
    repeats: NO_REPEATS,
  };

  if (items) return { ...begun, ...(await nextItem({ ...state, plan }, run, milestone, items)) };
  if (isItem(milestone)) return begun;
  if (!isExpanding(milestone)) {
    let window = await appendRelevantFacts(run, await showFolder(state, run, milestone), title);
    const failures = clip(tried.failures, run.sizes("executor").resultChars);
    const told = sections(failures, await describeUndoneBest(state, run, before));
    if (told) window = await appendNote(run, window, told);
    return { ...begun, window, ...(isRaced(milestone) && (await beginRace(state, run, milestone))) };
  }
  const { shared, evidence } = withShare({ ...state, plan }, run, milestone);
  return {
    ...begun,
    plan: shared,
    window: emptied(state.window),
    planning: { why: "expand", evidence, within: id, turns: 0, refusals: 0 },
  };
}

/** There is no race to improve a number, which must be measured on its own, or for work that may be done already. */
function racersAtStart({ job, plan }: State, milestone: Milestone): number | undefined {
  const { length } = racersFor(job, plan, milestone);
  const isForOne = isItem(milestone) || isExpanding(milestone) || milestone.recheck || metricOf(job, milestone);
  return length > 1 && !isForOne ? length : undefined;
}

/**
 * Turns off racing or parallel work if the milestone's tools rule it out. An outside tool that changes files does so in
 * the parent's checkout, whichever item calls it.
 */
async function asFarAsToolsAllow(run: Using<"outside" | "record">, milestone: ForEachMilestone): Promise<Milestone> {
  const tools = toolsBarredToRacers(run, milestone);
  const [barred] = tools;
  if (barred && isRaced(milestone)) {
    await run.record({ type: "items_not_raced", group: milestone.id, tool: barred.name });
    return asFarAsToolsAllow(run, { ...milestone, racers: undefined });
  }
  const tool = tools.find(({ effect }) => effect === "workspace");
  if (!tool || !isParallel(milestone)) return milestone;
  await run.record({ type: "items_one_at_a_time", group: milestone.id, tool: tool.name });
  return { ...milestone, parallel: 1 };
}

/**
 * Runs the milestone's checks before the work. For the first milestone it also runs the job's checks, and every later
 * check whose test report will need a baseline.
 */
async function tryChecks(state: State, run: RunContext, milestone: Milestone) {
  const { job, plan } = state;
  const files = filesOf(state);
  // After an amendment, a milestone may restart on files that already hold work. A trial on those would show nothing.
  const isFresh = files.snapshot === files.verified || milestone.attempts === 0;
  const isFirst =
    milestone === plan.milestones[0] &&
    milestone.parent === undefined &&
    plan.replans === 0 &&
    files.snapshot === files.baseline;
  const own = isForEach(milestone) || !isFresh ? [] : milestone.checks;
  const later = plan.milestones.flatMap((each) => (isForEach(each) ? [] : each.checks.filter(({ junit }) => junit)));
  const final = doneWhen(job, plan);
  const { checking, results } = await tryBeforeWork(run, {
    files,
    checking: state.checking,
    checks: [...own, ...(isFirst ? [...final, ...job.invariants, ...later] : [])],
    deciding: [...final, ...job.invariants, ...(decidingMilestone(plan)?.checks ?? [])],
  });
  const resultsOf = (checks: Check[]) => results.filter(({ check }) => isAmong(checks, check));
  const asking = isFirst && (await askIfHopeless(state, run, resultsOf([...own, ...final, ...job.invariants])));
  if (asking) return { asking };

  const ofWork = resultsOf([...own, ...final, ...later]);
  for (const { check } of ofWork.filter(({ pass, check }) => pass && !check.ratchet))
    await run.record({ type: "check_passed_early", check: describeCheck(check), before: milestone.id });
  const failures = ofWork.filter(({ pass }) => !pass);
  const sawFailure = failures.length > 0 || (checking.sawFailure ?? (isFirst ? false : undefined));
  const told = resultsOf(milestone === plan.milestones.at(-1) ? [...own, ...final] : own).filter(({ pass }) => !pass);
  return {
    checking: { ...checking, sawFailure, ...(isFirst && { firstRun: "done" as const }) },
    failures: run.redact(describeFailuresBefore(told)),
    before: resultsOf(own).length > 0 ? scoreOf(results, own, []) : undefined,
  };
}

/** A glob that matches no file is a mistake, and does not make its milestone done. */
function noItems(state: State, run: RunContext, { id, for_each, author }: ForEachMilestone): Promise<Update> {
  const cause = `no file matches ${for_each}.`;
  return author === "owner"
    ? waitForHelp(run, `Stuck on milestone ${id}: ${cause}`, "")
    : failAttempt(state, run, { cause, hopeless: true });
}

function withShare({ plan }: State, run: Using<"budget" | "ledger">, milestone: ExpandingMilestone) {
  const { spent } = run.ledger;
  const part = shareFor(plan, milestone, run.budget, spent, Date.now());
  return {
    shared: updateMilestone(plan, milestone.id, { share: part }),
    evidence: describeShare(part, spent, run.budget.currency),
  };
}

/** Replans an expanded milestone that has overrun its share of the budget, and gives it a share of what is left. */
function replanOverrun(
  state: State,
  run: Using<"budget" | "hasOwnModel" | "lease" | "ledger" | "record">,
  parent: ExpandingMilestone,
  part: string,
): Promise<Update> {
  const cause = `it has used up its share of the ${part}.`;
  const { shared, evidence } = withShare(state, run, parent);
  const told = `Plan the shortest way to finish it. ${evidence}`;
  return planAgain({ ...state, plan: shared }, run, { cause, evidence: told }, { why: "overrun", within: parent.id });
}
