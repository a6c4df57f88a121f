import { randomUUID } from "node:crypto";
import { sameJson } from "../../base/text.js";
import { addReceipts } from "../../context/knowledge.js";
import { digestOfNotes } from "../../context/steering.js";
import { type ChildRow, numberForActions } from "../../db/children.js";
import { eventsOfChild } from "../../db/log.js";
import type { EventKind } from "../../events/events.js";
import type { ItemEffort } from "../../events/items.js";
import { keepEditsSinceCall } from "../../executors/edits.js";
import { settingsOf, withLearned, withNewGrants } from "../../job/settings.js";
import type { Child, ItemsAssignment } from "../../plan/children.js";
import { itemsAssigned } from "../../plan/children.js";
import { membersOf, milestoneForAll } from "../../plan/items.js";
import type { ItemMilestone, ListedMilestone } from "../../plan/milestone.js";
import { findMilestone } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { Draft, filesOf } from "../../state-access.js";
import type { Seen } from "../../status/children.js";
import { readState } from "../../status/read.js";
import { grantAccess } from "../files/open.js";
import { countEndings } from "../items.js";
import { afterConflict } from "../strategies/retry.js";
import { merge } from "./merge.js";
import { type Conflict, type Redo, readRow, redoAfter } from "./redo.js";
import { leaveForSerialRetry } from "./serial.js";

/** The kinds of event that are copied from a child's log, for the parent's log and report. */
const PASSED_UP: EventKind[] = ["effect", "dry_run", "decision", "tampering", "opinion", "weak_check", "turn"];

/** A child that has ended, with its last state. */
export interface Ended {
  child: Child;
  row: ChildRow;
  theirs: State;
}

/** Reads a child that has ended, and has `takeIn` deal with it. */
export async function readEnded(
  run: RunContext,
  { child, row }: Seen,
  takeIn: (ended: Ended) => Promise<Update>,
): Promise<Update> {
  const theirs = await readState(run.query, child.thread);
  if (!theirs?.assignment || !row) throw new Error(`Thread ${child.thread} has lost its assignment.`);
  // The child's work may need access that the owner granted to the child, so the parent takes over the grants first.
  const { granted = [] } = settingsOf(row);
  if (withNewGrants(run.settings, granted).length > (run.settings.granted?.length ?? 0))
    return grantAccess(run, granted).then(() => ({}));
  return takeIn({ child, row, theirs });
}

/** Merges the items that passed, counts those that failed, and has those that conflict redone. */
export async function takeInItems(
  state: State,
  run: RunContext,
  group: ListedMilestone,
  { child, row, theirs }: Ended,
): Promise<Update> {
  const { thread } = child;
  const assignment = theirs.assignment as ItemsAssignment;
  const passed = child.items.filter(([number]) => !assignment.failed.some(({ item }) => item[0] === number));
  const milestone = passed.length > 0 ? milestoneForAll(group, passed) : undefined;
  if (!milestone && rivalsOf(state, child).length > 0) return letGo(state, run, row);
  const merged =
    milestone && (await merge(state, run, { thread, assignment, milestone, snapshot: filesOf(theirs).snapshot }));
  // Take in the person's edit first. The next superstep merges the child's work with it.
  if (merged === "edited meanwhile") return (await keepEditsSinceCall(state, run)) ?? {};

  const draft = new Draft(state);
  const earlier = child.redo && (await readRow<Redo>(run, child.redo.row));
  const effort = effortOf(row, child, earlier?.effort);
  const isMerged = merged !== undefined && "update" in merged;
  const endings = [...(isMerged ? passed.map((item) => ({ item })) : []), ...assignment.failed];
  draft.apply(await countEndings(state, run, group, endings, effort));
  const { seen } = run.effects;
  draft.apply(await letGo(draft.state, run, row));
  draft.apply(withoutRivals(draft.state, child));

  if (milestone && merged && "conflict" in merged) {
    const steering = theirs.steering.filter((note) => !state.steering.includes(note));
    const redo = await redoAfter(run, merged.conflict, { thread, steering, effort }, earlier);
    draft.apply(await haveRedone(draft.state, run, child, milestone, merged.conflict, redo));
    // The child's files are discarded, so its reversible actions are undone too.
    return run.effects.seen > seen
      ? draft.apply({ effects: { ...state.effects, undo: { after: seen } } })
      : draft.update;
  }
  const done = isMerged && { ...merged.update, closingWords: theirs.closingWords };
  return {
    ...draft.update,
    ...learnFrom(state, theirs, run),
    ...done,
    ...(done && { turn: { ...NEW_ATTEMPT, point: `milestone:${milestone?.id}` } }),
  };
}

/** The other racers that have the same work as this child. */
export const rivalsOf = ({ children }: State, { thread, racer, items }: Child): Child[] =>
  children.open.filter((other) => racer && other.racer && other.thread !== thread && sameJson(other.items, items));

/** Marks the winner's rivals as beaten. Once that is in a checkpoint, they are ended and their work is discarded. */
export function withoutRivals(state: State, winner: Child): Update {
  const beaten = rivalsOf(state, winner).map(({ thread }) => thread);
  const open = state.children.open.filter(({ thread }) => !beaten.includes(thread));
  return beaten.length > 0 ? { children: { ...state.children, open, beaten } } : {};
}

export function effortOf(
  { thread, steps, tokens, cost }: ChildRow,
  { items }: Child,
  earlier: ItemEffort = {},
): ItemEffort {
  return {
    thread,
    steps: steps + (earlier.steps ?? 0),
    tokens: tokens + (earlier.tokens ?? 0),
    cost: cost === null ? null : cost + (earlier.cost ?? 0),
    ...(items.length > 1 && { sharedBy: items.length }),
  };
}

/** Removes the child from the state. After that checkpoint it is retired, and its actions become the parent's. */
export async function letGo({ children }: State, run: RunContext, { thread, settings }: ChildRow): Promise<Update> {
  for (const event of await eventsOfChild(run.query, thread, PASSED_UP)) {
    // The parent has logged the owner's notes itself.
    if (event.type !== "steered") await run.record(event);
  }
  const learned = withLearned(run.settings, JSON.parse(settings));
  if (JSON.stringify(learned) !== JSON.stringify(run.settings)) await run.saveFindings(learned);
  const change = await numberForActions(run.query, thread);
  run.effects.markSeen(change ?? 0);
  const open = children.open.filter((child) => child.thread !== thread);
  return { children: { ...children, open, left: [...children.left, { thread, change }] } };
}

/** Keeps the receipts of the child's outside actions, so that later items are told of them, as in a serial run. */
export function learnFrom(state: State, theirs: State, run: RunContext): Update {
  const known = new Set(state.knowledge.receipts.map(({ text }) => text));
  const isOwn = (milestone: string) => milestone.startsWith(`${itemsAssigned(theirs.assignment)?.group.id}.`);
  const made = theirs.knowledge.receipts.filter(
    ({ reach, text, milestone }) => reach === "outside" && isOwn(milestone) && !known.has(text),
  );
  const hasReadNotes =
    theirs.steeringRead === digestOfNotes(theirs.steering) &&
    state.steering.every((note) => theirs.steering.includes(note));
  const steeringRead = hasReadNotes ? digestOfNotes(state.steering) : state.steeringRead;
  return {
    ...(made.length > 0 && { knowledge: addReceipts(state.knowledge, made.reverse(), "", run.sizes("executor")) }),
    ...(steeringRead !== state.steeringRead && { steeringRead }),
  };
}

async function haveRedone(
  state: State,
  run: RunContext,
  child: Child,
  milestone: ItemMilestone,
  conflict: Conflict,
  redo: Redo,
) {
  const { children } = state;
  const { cause, evidence } = conflict;
  const next = afterConflict(conflict, child, children.open);
  await run.record({ type: "item_clashed", subject: milestone.id, cause, evidence, next });
  const items = membersOf(milestone);
  if (next === "alone")
    return leaveForSerialRetry(state, run, findMilestone(state.plan, milestone.parent) as ListedMilestone, [
      { items, redo },
    ]);
  const row = await run.transcript.saveOutput(JSON.stringify(redo));
  return {
    children: { ...children, open: [{ thread: randomUUID(), items, redo: { row, clash: cause } }, ...children.open] },
  };
}
