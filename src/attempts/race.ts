import { plural } from "../base/text.js";
import { formatCost } from "../budget/limits.js";
import { mergeTrees } from "../checkout/snapshots/merge.js";
import { backupNamedBy } from "../checkout/snapshots/notes.js";
import { fetchPacks } from "../checkout/snapshots/packs.js";
import { notes } from "../context/prompts/notes.js";
import { appendNote, emptied, fitForPrompt } from "../context/window.js";
import type { ChildRow } from "../db/children.js";
import { readChildren } from "../db/children.js";
import { listPacks } from "../db/packs.js";
import { keepEditsSinceCall } from "../executors/edits.js";
import type { Child, RaceAssignment } from "../plan/children.js";
import { nameChild } from "../plan/children.js";
import type { Milestone } from "../plan/milestone.js";
import { updateMilestone } from "../plan/plan.js";
import { describeScore } from "../plan/score.js";
import type { RunContext, Using } from "../run/context.js";
import { noteChanges } from "../run/files.js";
import { NEW_ATTEMPT } from "../run/turn.js";
import type { Waiting } from "../run/waiting.js";
import { stopIn } from "../run/waiting.js";
import type { State, Update } from "../state.js";
import { activeMilestone, Draft, filesOf } from "../state-access.js";
import { readState } from "../status/read.js";
import type { OutsideTool } from "../tools/action.js";
import { backToBest, bestSoFar } from "./best.js";
import { childrenFor } from "./children/assign.js";
import type { ChildStart } from "./children/inheritance.js";
import type { Ended } from "./children/take-in.js";
import { learnFrom, letGo, rivalsOf, withoutRivals } from "./children/take-in.js";
import { failAttempt } from "./failure.js";
import { betterOf } from "./strategies/retry.js";

/*
 * A race for a whole milestone. Each racer is a child with a full set of attempts, and it ends as its parent would,
 * with the audit and the review. The winner's files then become the parent's attempt, and are verified in the parent's
 * checkout.
 */

/** An action must happen only once, so racers get only the outside tools that read. */
export const toolsBarredToRacers = ({ outside }: Using<"outside">, { tools }: Milestone): OutsideTool[] =>
  outside.filter(({ name, effect }) => effect !== "read" && (tools?.includes(name) ?? true));

export async function beginRace(state: State, run: Using<"record">, milestone: Milestone): Promise<Update> {
  const open = childrenFor(state, milestone, []);
  await run.record({ type: "race_started", subject: milestone.id, racers: open.length });
  return { children: { ...state.children, round: null, open } };
}

/** A racer starts with the notes that the parent's executor would have got. */
export async function startOfRacer(state: State, run: RunContext): Promise<ChildStart> {
  const { checking, knowledge, steering, plan } = state;
  const { id } = activeMilestone(state);
  const { verified, baseline } = filesOf(state);
  const told = (await run.transcript.read(state.window)).flatMap((entry) => (entry.kind === "note" ? entry.text : []));
  const barred = toolsBarredToRacers(run, activeMilestone(state)).map(({ name }) => name);
  return {
    ...{ checking, knowledge, steering, planning: null, effects: { seen: 0, suspect: [] } },
    assignment: { race: id, base: verified },
    plan: updateMilestone(plan, id, { racers: undefined }),
    files: { snapshot: verified, baseline, verified },
    notes: [...told, ...(barred.length > 0 ? [notes.actionsComeLater(barred)] : [])],
  };
}

export async function takeInRacer(state: State, run: RunContext, ended: Ended): Promise<Update> {
  const { child, row, theirs } = ended;
  const { lost } = theirs.assignment as RaceAssignment;
  const edits = await keepEditsSinceCall(state, run);
  if (edits) return edits;
  const draft = new Draft(state);
  await recordEnd(state, run, child, row, lost === undefined ? { won: true } : { cause: lost });
  draft.apply(await letGo(state, run, row));
  if (lost === undefined) return draft.apply(await takeInWinner(draft.state, run, ended));

  draft.apply(await takeRacersBest(draft.state, run, child));
  if (draft.state.children.open.length > 0) return draft.update;
  draft.apply(endRace(draft.state));
  // The failure is not hopeless if the checks may need an action, which only the parent's own executor can perform.
  const hopeless = toolsBarredToRacers(run, activeMilestone(state)).length === 0;
  const { score, failure: evidence } = bestSoFar(draft.state) ?? {};
  const cause = `no racer passed. The last one failed, as ${lost}`;
  draft.apply(await backToBest(draft.state, run));
  return draft.apply(await failAttempt(draft.state, run, { cause, evidence, score, hopeless }));
}

export const endRace = (state: State): Update => ({
  plan: updateMilestone(state.plan, activeMilestone(state).id, { racers: undefined }),
});

async function takeInWinner(state: State, run: RunContext, { child, theirs }: Ended): Promise<Update> {
  const { checkout } = run;
  const milestone = activeMilestone(state);
  const rivals = rivalsOf(state, child);
  // Cancel the rivals first, so that they spend nothing during the merge. A crash here does not lose the winner.
  await run.children.cancel(rivals.map(({ thread }) => thread));
  const rows = await readChildren(run.query, run.thread.id);
  for (const rival of rivals)
    await recordEnd(
      state,
      run,
      rival,
      rows.find(({ thread }) => thread === rival.thread),
      {},
    );

  const files = filesOf(state);
  await fetchPacks(run.query, checkout.trees.git, await listPacks(run.query, child.thread, "own"));
  const sides = {
    base: (theirs.assignment as RaceAssignment).base,
    ours: filesOf(theirs).snapshot,
    theirs: files.verified,
  };
  const { tree, conflicts } = await mergeTrees(checkout.trees, sides);
  // Leave out the racer's notes about backups, because those backups were removed with its checkout.
  const changes = (await checkout.trees.diffWithNotes(files.snapshot, tree)).filter(({ path }) => !backupNamedBy(path));
  const snapshot = await checkout.overlay(files.snapshot, changes);
  await checkout.bringIn(changes, snapshot);
  checkout.isTouched = true;
  await noteChanges(run, files.snapshot, snapshot, { by: "merge", milestone: milestone.id, thread: child.thread });

  const barred = toolsBarredToRacers(run, milestone).map(({ name }) => name);
  const patch = await fitForPrompt(run, "executor", await checkout.trees.patch(files.verified, snapshot));
  const isDone = barred.length === 0 && conflicts.length === 0;
  // The racer's audit and review stay valid as long as the files are the ones that they examined.
  const { audit, suppressions } = theirs.checking;
  return {
    ...{ ...endRace(state), ...withoutRivals(state, child), ...learnFrom(state, theirs, run) },
    files: { ...files, snapshot },
    best: null,
    checking: { ...state.checking, audit, suppressions },
    review: theirs.review?.verdict
      ? { ...theirs.review, window: emptied({ ...theirs.review.window, head: null }) }
      : null,
    window: await appendNote(run, state.window, notes.raceWon(theirs.closingWords, patch, conflicts, barred)),
    turn: isDone ? { phase: "verifying", steps: 0, claim: theirs.closingWords } : NEW_ATTEMPT,
  };
}

/** Makes a racer's best attempt the parent's, if it is better. */
export async function takeRacersBest(state: State, run: RunContext, racer: Child): Promise<Update> {
  const { best } = (await readState(run.query, racer.thread)) ?? {};
  if (!best || betterOf(state.best, best) !== best) return {};
  await fetchPacks(run.query, run.checkout.trees.git, await listPacks(run.query, racer.thread, "own"));
  await run.checkout.store(best.snapshot);
  const subject = activeMilestone(state).id;
  await run.record({ type: "racer_leads", subject, racer: nameChild(racer), score: describeScore(best.score) });
  return { best };
}

function recordEnd(
  state: State,
  run: RunContext,
  child: Child,
  row: ChildRow | undefined,
  how: { won?: true; cause?: string },
) {
  const { steps = 0, tokens = 0, cost = null } = row ?? {};
  const stop = (row?.status === "blocked" || row?.status === "halted") && stopIn(row.waiting as Waiting[]);
  const spent = [plural(steps, "step"), plural(tokens, "token"), cost && formatCost(cost, run.budget.currency)];
  return run.record({
    ...{
      type: "racer_ended",
      subject: activeMilestone(state).id,
      ...(stop && { cause: `it was ${row?.status}. ${stop.text}` }),
      ...how,
    },
    ...{ racer: nameChild(child), thread: child.thread, spent: spent.filter(Boolean).join(", ") },
  });
}
