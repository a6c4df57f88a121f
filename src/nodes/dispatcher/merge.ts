import { listSome, oneLine } from "../../base/text.js";
import { assertRoom, landsIn } from "../../checkout/location.js";
import { mergeTrees } from "../../checkout/snapshots/merge.js";
import { lossNamedBy } from "../../checkout/snapshots/notes.js";
import { fetchPacks } from "../../checkout/snapshots/packs.js";
import { type Change, pathsOf } from "../../checkout/snapshots/trees.js";
import { idOf } from "../../checks/record.js";
import { withResults } from "../../checks/trial.js";
import { explainToModel, type Tried, tryCheck } from "../../checks/try.js";
import { fitForPrompt } from "../../context/window.js";
import { leftByChecks } from "../../db/changes.js";
import { listPacks } from "../../db/packs.js";
import { isOpinion } from "../../job/checks.js";
import type { Assignment } from "../../plan/children.js";
import { describeCheck, distinct, type Milestone, withChildren } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { noteChanges } from "../../run/files.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../shared/current.js";
import { accept, deliverDue } from "../shared/delivery.js";
import { keepEditsSinceCall } from "../shared/edits.js";
import { inMergeCopy } from "../shared/item-copies.js";
import { loanOf } from "./assign.js";
import type { Clash } from "./redo.js";

/** What a child hands in. The milestone is for those of its items that passed. */
export interface Work {
  thread: string;
  assignment: Assignment;
  snapshot: string;
  milestone: Milestone;
}

export type Merged = { update: Update } | { clash: Clash } | "edited meanwhile";

/** Merges a child's work with the parent's files, and checks the result in a copy. Only then is the parent's folder changed. */
export async function merge(state: State, run: RunContext, work: Work): Promise<Merged> {
  const { workspace } = run;
  const files = filesOf(state);
  const { milestone } = work;
  run.showActivity(`merging ${milestone.id}`);
  const changes = await changesToMake(run, work, files.snapshot);
  if ("cause" in changes) return { clash: changes };
  const snapshot = await workspace.overlay(files.snapshot, changes);

  const checked = await checkMerged(state, run, milestone, snapshot);
  // With nothing merged since the child began, what failed can only be something that its snapshot lacks.
  if ("cause" in checked) return { clash: { ...checked, needsOwnFolder: work.assignment.base === files.snapshot } };

  const paths = new Set(pathsOf(changes));
  const edited = landsIn(state.job) ? [] : await workspace.trees.diff(files.snapshot, await workspace.glance());
  if (edited.some(({ path }) => paths.has(path))) return "edited meanwhile";
  await workspace.bringIn(changes, snapshot);
  await noteChanges(run, files.snapshot, snapshot, { by: "merge", milestone: milestone.id, thread: work.thread });

  const accepted = await accept({ ...state, files: { ...files, snapshot } }, run, milestone);
  const update = { ...checked, ...accepted, ...(await deliverDue({ ...state, ...accepted }, run)) };
  return { update: { ...update, ...(edited.length > 0 && (await keepEditsSinceCall({ ...state, ...update }, run))) } };
}

async function changesToMake(run: RunContext, work: Work, ours: string): Promise<Change[] | Clash> {
  const { trees } = run.workspace;
  const { thread, assignment, milestone } = work;
  await fetchPacks(run.query, trees.git, await listPacks(run.query, thread, "own"));
  const own = await trees.diffWithNotes(assignment.base, work.snapshot);
  if (assignment.unstorable || own.some(({ path }) => lossNamedBy(path)))
    return { cause: "it changed large or ignored files, which cannot be merged.", evidence: "", needsOwnFolder: true };
  const { tree, conflicts } = await mergeTrees(trees, { base: assignment.base, ours, theirs: work.snapshot });

  // Each run of a check may leave its log or its report. The latest will do.
  const reports = [...milestone.checks, ...run.job.invariants].flatMap(({ junit }) => junit ?? []);
  const ignored = await run.workspace.site.snapshots.coverage.ignoredAmong(conflicts);
  const leftByChecking = conflicts.length > 0 ? await leftByChecks(run.query, thread) : [];
  const ignoredLogs = ignored.filter((path) => /\.log$/.test(path));
  const leftovers = new Set([...reports, ...leftByChecking, ...ignoredLogs]);
  const real = conflicts.filter((path) => !leftovers.has(path));
  if (real.length === 0) return trees.diffWithNotes(ours, tree);
  return { cause: `other work has changed the same part of ${listSome(real)}.`, evidence: "" };
}

/** Runs the item's checks and the invariants. The opinions of judges and people were given in the child, and stand. */
async function checkMerged(
  state: State,
  parent: RunContext,
  milestone: Milestone,
  snapshot: string,
): Promise<Update | Clash> {
  const { protection, trees } = parent.workspace;
  const changes = protection.isEmpty ? [] : await trees.diff(filesOf(state).baseline, snapshot);
  const forbidden = pathsOf(changes.filter((change) => protection.forbids(change)));
  if (forbidden.length > 0) return { cause: `it changed protected files: ${listSome(forbidden)}.`, evidence: "" };

  await loanOf(parent);
  const plan = withChildren(state.plan, milestone.parent, [milestone]);
  const run = { ...(await inMergeCopy(state, parent, snapshot)), plan };
  const checks = distinct([...milestone.checks, ...state.job.invariants]).filter((check) => !isOpinion(check));
  const results = new Map<string, Tried>();
  for (const check of checks) {
    const tried = await tryCheck(run, state.checking, check);
    results.set(idOf(check), tried);
    if (tried.pass) continue;
    await assertRoom(run.workspace.folder);
    const evidence = run.redact(await explainToModel(run, state.checking, check, tried));
    const cause = `merged with the other items' work, the check ${oneLine(describeCheck(check), 200)} failed.`;
    return { cause, evidence: await fitForPrompt(parent, "executor", evidence) };
  }
  const checking = await withResults(parent, state.checking, checks, results, true);
  return checking === state.checking ? {} : { checking };
}
