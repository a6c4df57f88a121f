import { waitForHelp } from "../../attempts/stops.js";
import { Stop } from "../../base/errors.js";
import { clip, oneLine } from "../../base/text.js";
import { idOf } from "../../checks/record.js";
import { describeFailuresBefore } from "../../checks/trial.js";
import { notes } from "../../context/prompts/notes.js";
import { fileListing, planForSmallGoal } from "../../context/prompts/planner.js";
import { sections } from "../../context/prompts/shared.js";
import type { Window } from "../../context/window.js";
import { appendNote } from "../../context/window.js";
import { takeTurn } from "../../executors/frames.js";
import { type Reader, readingTools, runReadingCalls } from "../../executors/reading.js";
import { eachOf, IS_MANY_THREADS } from "../../job/each.js";
import { appendRelevantFacts } from "../../memory/recall.js";
import { newMilestone } from "../../plan/milestone.js";
import type { Plan } from "../../plan/plan.js";
import { childrenOf, finalChecks } from "../../plan/plan.js";
import { NO_REPEATS, observe } from "../../plan/repeats.js";
import { objections, type Revision, revise, type Submission } from "../../plan/revise.js";
import type { RunContext } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { awaitsFirstRun } from "../../state-access.js";
import type { Planning } from "../../state-types.js";
import { submitPlan } from "../../tools/control.js";
import { toolNames } from "../../tools/toolbox.js";
import { takeInAmendment } from "./amendment.js";
import { propose, putIntoEffect } from "./proposal.js";

const MAX_TURNS = 30;
/** The most replies in a row in which the planner neither reads something new nor submits a valid plan. */
const MAX_REFUSALS = 6;
const FEW_REFUSALS = 3;

/** One planning call, with the read-only calls of its reply. */
export async function planner(state: State, run: RunContext): Promise<Update> {
  const { job, planning } = state;
  if (state.formerJob) return takeInAmendment(state, run, state.formerJob);
  if (!planning || awaitsFirstRun(state)) return {};
  if (planning.why === "first" && job.milestones) {
    if (eachOf(job)) throw new Stop("failed", `deliver: ${IS_MANY_THREADS}.`);
    const begun = run.settings.checksFirst && { recheck: true };
    const milestones = job.milestones.map((written) => ({ ...newMilestone(written, "owner"), ...begun }));
    return putIntoEffect(state, { ...state.plan, milestones });
  }
  if (!run.hasOwnModel) return putIntoEffect(state, planWithoutModel(state, planning));

  let { window } = state;
  if (planning.turns === 0 && job.tools.files) {
    window = await appendNote(
      run,
      window,
      fileListing(await run.checkout.listFiles(), run.sizes("planner").resultChars / 2),
    );
  }
  if (planning.turns === 0 && planning.why === "first") window = await showFirstRun({ ...state, window }, run);
  if (planning.turns === 0) window = await appendRelevantFacts(run, window, job.goal);
  const { update: taken, answer } = await takeTurn({ ...state, window }, run);
  const occasion = { ...(taken.planning ?? planning), turns: planning.turns + 1 };
  if (!answer) return { ...taken, planning: occasion };

  const read = await runReadingCalls(run, plannerAsReader(state, run), taken.window, answer.calls);
  window = read.window;
  let revision = read.submitted && revise(job, state.plan, read.submitted, planning.within);
  let problem = answer.cutOff ? notes.cutOff : notes.noCall(submitPlan.name);
  let progressed = false;
  let repeats = planning.turns === 0 ? NO_REPEATS : state.repeats;
  let repeated = false;
  for (const { call, outcome } of read.results) {
    const seen = observe(repeats, [call.name, call.args, outcome.text]);
    repeats = seen.repeats;
    progressed ||= outcome.ok && seen.fresh;
    repeated = outcome.ok && call.name !== submitPlan.name;
    problem = outcome.ok ? notes.seenBefore(submitPlan.name) : outcome.text;
  }
  if (answer.calls.length === 0 || (repeated && !progressed)) window = await appendNote(run, window, problem);

  const next = { ...occasion, refusals: progressed ? 0 : planning.refusals + 1 };
  const update = { ...taken, window, repeats, planning: next };
  const fallback = next.refusals >= FEW_REFUSALS || next.turns >= MAX_TURNS;
  if (!revision && fallback && planning.why === "first") revision = plainPlan(state);
  if (revision) return { ...update, ...(await propose({ ...state, window }, run, revision)) };
  if (next.refusals < MAX_REFUSALS && next.turns < MAX_TURNS) return update;
  const reason = `The planner gave no usable plan in ${next.turns} replies. Give it a hint, or write the milestones in a job file.`;
  return {
    ...update,
    ...(await waitForHelp(run, reason, progressed ? "" : `It was last told: ${run.redact(problem)}`)),
  };
}

async function showFirstRun({ job, checking, window }: State, run: RunContext): Promise<Window> {
  const tried = job.done_when.flatMap((check) => {
    const trial = checking.trials[idOf(check)];
    return trial ? { check, passed: trial.passed, forModel: trial.evidence } : [];
  });
  if (tried.length === 0) return window;
  const sizes = run.sizes("planner");
  const failures = clip(describeFailuresBefore(tried.filter(({ passed }) => !passed)), sizes.resultChars);
  return appendNote(run, window, failures ? sections(failures, planForSmallGoal(job, sizes)) : notes.allPassAlready);
}

/**
 * A one-milestone plan for when the planner gives none. It is possible only if the owner has set `done_when` and
 * `protect`.
 */
function plainPlan({ job, plan }: State): Revision | undefined {
  if (job.done_when.length === 0 || !(job.workspace.protect ?? job.workspace.freeze)) return undefined;
  return revise(job, plan, { milestones: [{ id: "work", checks: job.done_when }] });
}

/** Retries the first unfinished milestone, or else adds one for the goal. Either gets the job's final checks. */
function planWithoutModel({ job, plan }: State, planning: Planning): Plan {
  const instructions = "evidence" in planning ? clip(planning.evidence, 20_000) : undefined;
  const id = plan.milestones.length === 0 ? "work" : `work-${plan.milestones.length + 1}`;
  const { checks } = finalChecks(job, plan);
  const open = childrenOf(plan, undefined).find(({ status }) => status !== "done");
  const milestone = { id: open?.id ?? id, title: oneLine(job.goal, 500), instructions, checks };
  return revise(job, plan, { milestones: [milestone] }).plan;
}

function plannerAsReader({ job, plan, planning }: State, run: RunContext): Reader<Submission> {
  const whyRefuse = (submitted: Submission) => {
    const tools = toolNames(job, run.outside);
    const found = objections({ ...job, budget: run.budget }, plan, submitted, tools, planning?.within);
    return found.length > 0 ? `The plan was refused.\n${found.slice(0, 8).join("\n")}` : undefined;
  };
  const submission = { ...submitPlan, whyRefuse, acknowledgement: "Plan received." };
  return { role: "planner", tools: readingTools(run), submission };
}
