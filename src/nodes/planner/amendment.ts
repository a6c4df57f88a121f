import { clip } from "../../base/text.js";
import { pathsOf } from "../../checkout/snapshots/trees.js";
import { putBackProtected } from "../../checks/protected.js";
import { NOTHING_CHECKED } from "../../checks/record.js";
import { notes } from "../../context/prompts/notes.js";
import { appendNote, emptied } from "../../context/window.js";
import type { Job } from "../../job/schema.js";
import { type AmendedPlan, amendPlan, asksForOtherWork } from "../../plan/amend.js";
import { compareJobs, describeJobChange } from "../../plan/job-changes.js";
import { currentMilestone, findMilestone, patternsOf } from "../../plan/plan.js";
import { NO_REPEATS } from "../../plan/repeats.js";
import type { RunContext } from "../../run/context.js";
import { NEW_ATTEMPT, objectionOf } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";

/** The parts of a job that a model may be told of. The names of hidden files are not among them. */
const FOR_MODELS = /^(goal|done_when|invariants|milestones|tools|workspace\.(protect|freeze|trust))\b/;

/** Brings the plan, the files and the conversation into line with an amended job. It calls no model. */
export async function takeInAmendment(state: State, run: RunContext, former: Job): Promise<Update> {
  // A child never plans. If the amendment drops the child's item, the parent ends the child.
  const amended = state.assignment
    ? { plan: state.plan, needsPlanner: false }
    : amendPlan(former, state.job, state.plan);
  const { plan } = amended;
  run.checkout.guarded.set(patternsOf(state.job, plan));
  const { files, putBack } = await protectAnew(state, run);
  const changes = compareJobs(former, state.job).filter(({ key }) => FOR_MODELS.test(key));
  const note = clip(notes.amended(changes.map(describeJobChange), putBack), run.sizes("executor").resultChars);
  const planning = planningAfter(state, amended, note);

  const before = currentMilestone(state.plan);
  const staysOn = !planning && !state.planning && before?.id === currentMilestone(plan)?.id;
  let { window } = state;
  if (state.planning) window = emptied(window);
  else if (!staysOn && before) window = { ...window, fold: window.fold ?? { milestone: before.id } };
  // The model's claim to be done applied to the former job, so it lapses if the work has changed.
  const claimLapses = asksForOtherWork(former, state.job) && objectionOf(state.turn) === undefined;
  const { audit: _audit, disputed: _disputed, ...kept } = state.checking;
  // Before the first plan, the amended job's checks get a first run of their own.
  const checking = planning?.why === "first" ? NOTHING_CHECKED : kept;
  return {
    ...{ formerJob: null, plan, planning, files, checking, review: null, setbacks: 0, repeats: NO_REPEATS },
    ...((!staysOn || claimLapses) && { turn: NEW_ATTEMPT }),
    ...(asksForOtherWork(former, state.job) && { best: null }),
    knowledge: { ...state.knowledge, deadEnds: [] },
    window: planning ? window : await appendNote(run, window, note),
  };
}

function planningAfter(state: State, { plan, needsPlanner }: AmendedPlan, note: string): State["planning"] {
  const { planning } = state;
  const afresh = { turns: 0, refusals: 0 };
  if (planning?.why === "first") return { why: "first", ...afresh };
  if (needsPlanner) return { why: "amended", evidence: note, ...afresh };
  if (!planning) return null;
  // Drop a repair of the final checks, as they may pass under the new job. If they fail, they request another repair.
  const isFinalRepair = planning.why === "repair" && planning.within === undefined;
  const subject = (of: typeof plan) => findMilestone(of, planning.within) ?? currentMilestone(of);
  if (isFinalRepair || subject(plan) !== subject(state.plan)) return null;
  return { ...planning, ...afresh, evidence: `${planning.evidence}\n\n${note}` };
}

/** Restores the files that the amendment protects. The model was free to change them, so it is not blamed. */
async function protectAnew(state: State, run: RunContext) {
  const { checkout } = run;
  const before = filesOf(state);
  const { files } = await putBackProtected(run, before, () => false);
  const changes = await checkout.trees.diff(before.snapshot, files.snapshot);
  return {
    files: { ...files, verified: await checkout.overlay(files.verified, changes) },
    putBack: pathsOf(changes).filter((path) => !checkout.protection.hides(path)),
  };
}
