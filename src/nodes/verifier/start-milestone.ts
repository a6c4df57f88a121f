import { failAttempt, planAgain, waitForHelp } from "../../attempts/failure.js";
import { beginItems, nextItem } from "../../attempts/items.js";
import { clip } from "../../base/text.js";
import { describeShare, overrun, shareFor } from "../../budget/share.js";
import { describeFailuresBefore, tryBeforeWork } from "../../checks/trial.js";
import { fileListing } from "../../context/prompts/planner.js";
import { appendNote, emptied, type Window } from "../../context/window.js";
import { keepEditsBeforeMilestone } from "../../executors/edits.js";
import type { Check } from "../../job/checks.js";
import { appendRelevantFacts } from "../../memory/recall.js";
import {
  decidingMilestone,
  describeCheck,
  doneWhen,
  findMilestone,
  isAmong,
  isParallel,
  type Milestone,
  updateMilestone,
} from "../../plan/plan.js";
import { NO_REPEATS } from "../../plan/repeats.js";
import type { RunContext, Using } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { askIfHopeless } from "./first-run.js";

const LISTING_CHARS = 600;

/** Begins a milestone: tries its checks, and then hands it to the executor, the planner or its first item. */
export async function startMilestone(state: State, run: RunContext, pending: Milestone): Promise<Update> {
  const edits = await keepEditsBeforeMilestone(state, run);
  if (edits) return edits;
  const parent = findMilestone(state.plan, pending.parent);
  const spentPart = parent?.share && overrun(parent.share, run.ledger.spent, Date.now());
  if (parent && spentPart) return replanOverrun(state, run, parent, spentPart);

  const milestone: Milestone = {
    ...(await asFarAsToolsAllow(run, pending)),
    status: "active",
    attempts: pending.attempts + 1,
    since: pending.since ?? state.effects.seen,
  };
  const { id, title } = milestone;
  const items = milestone.for_each && (await beginItems(state, run, milestone));
  if (milestone.for_each && !items) return noItems(state, run, milestone);
  const tried = await tryChecks(state, run, pending);
  if (tried.asking) return tried.asking;
  const { checking } = tried;
  await run.record({ type: "milestone_started", name: id, title });
  const plan = updateMilestone(state.plan, id, milestone);
  const begun = {
    plan,
    ...(JSON.stringify(checking) !== JSON.stringify(state.checking) && { checking }),
    setbacks: 0,
    turn: { ...NEW_ATTEMPT, ...(run.ledger.spent.steps === 0 && { point: "step:0" }) },
    repeats: NO_REPEATS,
  };

  if (items) return { ...begun, ...(await nextItem({ ...state, plan }, run, milestone, items)) };
  if (milestone.item) return begun;
  if (!milestone.expand) {
    const window = await appendRelevantFacts(run, await showFolder(state, run), title);
    const failures = clip(tried.failures, run.sizes("executor").resultChars);
    return { ...begun, window: failures ? await appendNote(run, window, failures) : window };
  }
  const { shared, evidence } = withShare({ ...state, plan }, run, milestone);
  return {
    ...begun,
    plan: shared,
    window: emptied(state.window),
    planning: { why: "expand", evidence, within: id, turns: 0, refusals: 0 },
  };
}

/** An outside tool that changes files does so in the thread's own folder, whichever item calls it. */
async function asFarAsToolsAllow(run: Using<"outside" | "record">, milestone: Milestone): Promise<Milestone> {
  const tool = run.outside.find(
    ({ name, effect }) => effect === "workspace" && (milestone.tools?.includes(name) ?? true),
  );
  if (!tool || !isParallel(milestone)) return milestone;
  await run.record({ type: "items_one_at_a_time", group: milestone.id, tool: tool.name });
  return { ...milestone, parallel: 1 };
}

/** Lists the folder's files for the executor, as a small model would otherwise guess at their names. */
async function showFolder({ job, window }: State, run: Using<"redact" | "transcript" | "checkout">): Promise<Window> {
  return job.tools.files ? appendNote(run, window, fileListing(await run.checkout.listFiles(), LISTING_CHARS)) : window;
}

/** Tries the milestone's checks. Before the first one it also tries the job's, and each that has a report to compare with. */
async function tryChecks(state: State, run: RunContext, milestone: Milestone) {
  const { job, plan } = state;
  const files = filesOf(state);
  // After an amendment, a milestone may begin again on files that have been worked on. A trial there would show nothing.
  const isFresh = files.snapshot === files.verified || milestone.attempts === 0;
  const isFirst =
    milestone === plan.milestones[0] &&
    milestone.parent === undefined &&
    plan.replans === 0 &&
    files.snapshot === files.baseline;
  const own = milestone.for_each || !isFresh ? [] : milestone.checks;
  const later = plan.milestones.flatMap(({ checks, for_each }) =>
    for_each ? [] : checks.filter(({ junit }) => junit),
  );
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
  };
}

/** A glob that matches no file is a mistake, and does not make its milestone done. */
function noItems(state: State, run: RunContext, { id, for_each, author }: Milestone): Promise<Update> {
  const cause = `no file matches ${for_each}.`;
  return author === "owner"
    ? waitForHelp(run, `Stuck on milestone ${id}: ${cause}`, "")
    : failAttempt(state, run, { cause, hopeless: true });
}

function withShare({ plan }: State, run: Using<"budget" | "ledger">, milestone: Milestone) {
  const { spent } = run.ledger;
  const part = shareFor(plan, milestone, run.budget, spent, Date.now());
  return {
    shared: updateMilestone(plan, milestone.id, { share: part }),
    evidence: describeShare(part, spent, run.budget.currency),
  };
}

/**
 * Between two of its children, a milestone that has overrun its share is planned anew, with a share of what is left.
 */
function replanOverrun(
  state: State,
  run: Using<"budget" | "lease" | "ledger" | "record">,
  parent: Milestone,
  part: string,
): Promise<Update> {
  const cause = `it has used up its share of the ${part}.`;
  const { shared, evidence } = withShare(state, run, parent);
  const told = `Plan the shortest way to finish it. ${evidence}`;
  return planAgain({ ...state, plan: shared }, run, { cause, evidence: told }, { why: "overrun", within: parent.id });
}
