import { listSome, oneLine } from "../../base/text.js";
import { landsIn } from "../../checkout/location.js";
import { mergeTrees } from "../../checkout/snapshots/merge.js";
import { backupNamedBy } from "../../checkout/snapshots/notes.js";
import { fetchPacks } from "../../checkout/snapshots/packs.js";
import { type Change, pathsOf } from "../../checkout/snapshots/trees.js";
import { cannotSeeLayers, evaluate } from "../../checks/evaluate.js";
import { evaluatorOf } from "../../checks/evaluator.js";
import { subsumedBy } from "../../checks/subsumed.js";
import { withResults } from "../../checks/trial.js";
import { fitForPrompt } from "../../context/window.js";
import { leftByChecks } from "../../db/changes.js";
import { listPacks } from "../../db/packs.js";
import { keepEditsSinceCall } from "../../executors/edits.js";
import { isOpinion } from "../../job/check-kinds.js";
import type { ItemsAssignment } from "../../plan/children.js";
import type { Milestone } from "../../plan/milestone.js";
import { describeCheck, doneWhen, withChildren } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { accept, deliverDue } from "../delivery/branch.js";
import type { Conflict } from "./redo.js";

/** What a child hands in. `milestone` covers only the items that passed. */
export interface Work {
  thread: string;
  assignment: ItemsAssignment;
  snapshot: string;
  milestone: Milestone;
}

export type Merged = { update: Update } | { conflict: Conflict } | "edited meanwhile";

/**
 * Merges a child's work with the parent's files, and checks the result in a scratch checkout. Only then is the parent's
 * folder changed.
 */
export async function merge(state: State, run: RunContext, work: Work): Promise<Merged> {
  const { checkout } = run;
  const files = filesOf(state);
  const { milestone } = work;
  run.showActivity(`merging ${milestone.id}`);
  const changes = await changesToMake(run, work, files.snapshot);
  if ("cause" in changes) return { conflict: changes };
  const snapshot = await checkout.overlay(files.snapshot, changes);

  const checked = await checkMerged(state, run, milestone, snapshot);
  // If nothing was merged since the child began, the check can only have failed for files that snapshots omit.
  if ("cause" in checked) return { conflict: { ...checked, needsOwnFolder: work.assignment.base === files.snapshot } };

  const paths = new Set(pathsOf(changes));
  const edited = landsIn(state.job) ? [] : await checkout.trees.diff(files.snapshot, await checkout.glance());
  if (edited.some(({ path }) => paths.has(path))) return "edited meanwhile";
  await checkout.bringIn(changes, snapshot);
  await noteChanges(run, files.snapshot, snapshot, { by: "merge", milestone: milestone.id, thread: work.thread });

  const accepted = await accept({ ...state, files: { ...files, snapshot } }, run, milestone);
  const update = { ...checked, ...accepted, ...(await deliverDue({ ...state, ...accepted }, run)) };
  return { update: { ...update, ...(edited.length > 0 && (await keepEditsSinceCall({ ...state, ...update }, run))) } };
}

async function changesToMake(run: RunContext, work: Work, ours: string): Promise<Change[] | Conflict> {
  const { trees } = run.checkout;
  const { thread, assignment, milestone } = work;
  await fetchPacks(run.query, trees.git, await listPacks(run.query, thread, "own"));
  const own = await trees.diffWithNotes(assignment.base, work.snapshot);
  if (assignment.unstorable || own.some(({ path }) => backupNamedBy(path)))
    return { cause: "it changed large or ignored files, which cannot be merged.", evidence: "", needsOwnFolder: true };
  const { tree, conflicts } = await mergeTrees(trees, { base: assignment.base, ours, theirs: work.snapshot });

  // Every run of a check may write a log or a report. A conflict in those files is harmless, as the latest will do.
  const reports = [...milestone.checks, ...run.job.invariants].flatMap(({ junit }) => junit ?? []);
  const ignored = await run.checkout.storage.snapshots.coverage.ignoredAmong(conflicts);
  const leftByChecking = conflicts.length > 0 ? await leftByChecks(run.query, thread) : [];
  const ignoredLogs = ignored.filter((path) => /\.log$/.test(path));
  const leftovers = new Set([...reports, ...leftByChecking, ...ignoredLogs]);
  const real = conflicts.filter((path) => !leftovers.has(path));
  if (real.length === 0) return trees.diffWithNotes(ours, tree);
  return { cause: `other work has changed the same part of ${listSome(real)}.`, evidence: "" };
}

/** Runs the item's checks and the invariants. Opinions that judges and people gave in the child are not asked again. */
async function checkMerged(
  state: State,
  run: RunContext,
  milestone: Milestone,
  snapshot: string,
): Promise<Update | Conflict> {
  const { protection, trees } = run.checkout;
  const changes = protection.isEmpty ? [] : await trees.diff(filesOf(state).baseline, snapshot);
  const forbidden = pathsOf(changes.filter((change) => protection.forbids(change)));
  if (forbidden.length > 0) return { cause: `it changed protected files: ${listSome(forbidden)}.`, evidence: "" };

  const { job, plan } = state;
  // Skip tests that a wider check includes. An invariant runs them here, and a final check when the round ends.
  const wider = [...job.invariants, ...doneWhen(job, plan)];
  const checks = [...milestone.checks.filter((check) => !subsumedBy(check, wider)), ...job.invariants];
  if (checks.every(isOpinion)) return {};
  const scratch = await run.checkout.scratch({
    at: snapshot,
    withoutLayers: cannotSeeLayers(checks),
    signal: run.signal,
  });
  const evaluator = evaluatorOf({ ...run, plan: withChildren(plan, milestone.parent, [milestone]) }, state.checking);
  const { results, failures } = await evaluate(scratch, checks, evaluator, {
    mostFailures: 1,
    explains: true,
    triesTwice: true,
  });
  const [failed] = failures;
  if (failed) {
    const cause = `merged with the other items' work, the check ${oneLine(describeCheck(failed.check), 200)} failed.`;
    return { cause, evidence: await fitForPrompt(run, "executor", run.redact(failed.forModel)) };
  }
  const checking = await withResults(run, state.checking, results, true);
  return checking === state.checking ? {} : { checking };
}
