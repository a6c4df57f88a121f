import { idOf } from "../../checks/record.js";
import { subsumedBy } from "../../checks/subsumed.js";
import { verify } from "../../checks/verify.js";
import { sections } from "../../context/prompts/shared.js";
import { appendNote, emptied } from "../../context/window.js";
import { keepEditsSinceCall } from "../../executors/edits.js";
import { isOpinion } from "../../job/check-kinds.js";
import type { Check } from "../../job/checks.js";
import { NO_CHILDREN } from "../../plan/children.js";
import { milestoneFor, milestoneForAll, withItem } from "../../plan/items.js";
import type { Item, Items, ListedMilestone } from "../../plan/milestone.js";
import { doneWhen, updateMilestone } from "../../plan/plan.js";
import type { RunContext } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesOf } from "../../state-access.js";
import { begunNow } from "../items.js";
import { knowingOf, type Redo, readRow } from "./redo.js";

/* At the end of a parallel round, the parent's executor redoes the items that could not be merged, one by one. */

interface SerialRetry {
  items: Item[];
  /** Missing for items that were merged, but that later work may have broken. */
  redo?: Redo;
}

const withItems = ({ plan }: State, group: ListedMilestone, change: Partial<Items>): Update => ({
  plan: updateMilestone(plan, group.id, { items: { ...group.items, ...change } }),
});

export async function leaveForSerialRetry(
  state: State,
  run: RunContext,
  group: ListedMilestone,
  entries: SerialRetry[],
): Promise<Update> {
  let { alone } = group.items;
  for (const entry of entries) alone = await run.transcript.saveOutput(JSON.stringify({ ...entry, before: alone }));
  return withItems(state, group, { alone });
}

export async function beginSerialRetry(state: State, run: RunContext, group: ListedMilestone): Promise<Update> {
  // The work may install packages, or change other things that the items' checkouts share.
  await run.children.putAwayCopies();
  const { items, redo, before } = await readRow<SerialRetry & { before?: number }>(run, Number(group.items.alone));
  const milestone = { ...milestoneForAll(group, items), ...begunNow(state, run), recheck: !redo || undefined };
  const { notes = [], ...known } = redo ? knowingOf(state, redo) : {};
  const window = emptied(state.window);
  return {
    ...known,
    plan: withItem(state.plan, group, { ...group.items, alone: before }, milestone),
    window: redo ? await appendNote(run, window, sections(...notes)) : window,
    turn: NEW_ATTEMPT,
  };
}

/** Hands the round to the verifier, after running the checks of all its items on the merged files. */
export async function endRound(state: State, run: RunContext, group: ListedMilestone): Promise<Update> {
  await run.children.putAwayCopies();
  const { done, total, rechecked, all } = group.items;
  if (done < total || rechecked) return { ...withItems(state, group, { over: true }), children: NO_CHILDREN };
  const edits = await keepEditsSinceCall(state, run);
  if (edits) return edits;

  // Recheck every item: a merge runs only its own item's checks, and that item never saw the work done in parallel.
  const items = await run.transcript.readList<Item>(all);
  const checksOf = (item: Item) => milestoneFor(group, item).checks.filter((check) => !isOpinion(check));
  let files = filesOf(state);
  const resultsOf = async (checks: Check[]) => {
    const verified = await verify(run, {
      files,
      checks,
      checking: state.checking,
      since: files.verified,
      inAdvance: true,
    });
    ({ files } = verified);
    return verified.results;
  };
  // One run of a wider check may cover many items, and its result is cached for the final checks.
  const wider = [...state.job.invariants, ...doneWhen(state.job, state.plan)];
  const widerOf = (check: Check) => subsumedBy(check, wider) ?? check;
  const first = await resultsOf(items.flatMap(checksOf).map(widerOf));
  const isOpen = (check: Check) => !first.get(idOf(widerOf(check)))?.pass;
  const unanswered = items.flatMap(checksOf).filter((check) => isOpen(check) && !first.has(idOf(check)));
  const second = unanswered.length > 0 ? await resultsOf(unanswered) : first;
  const broken = items.filter((item) =>
    checksOf(item).some((check) => isOpen(check) && !second.get(idOf(check))?.pass),
  );
  const counted = { ...group, items: { ...group.items, rechecked: true, done: done - broken.length } };
  const entries = broken.reverse().map((item) => ({ items: [item] }));
  return {
    files: { ...files, verified: files.snapshot },
    ...(await leaveForSerialRetry(state, run, counted, entries)),
  };
}
