import { Stop } from "../base/errors.js";
import { filesMatching } from "../base/globs.js";
import { addReceipts, receiptsIn } from "../context/knowledge.js";
import { emptied } from "../context/window.js";
import { readOutput } from "../db/transcript.js";
import type { ItemEffort } from "../events/items.js";
import { LIMITS } from "../job/limits.js";
import { givesItemsToChildren, itemsAssigned } from "../plan/children.js";
import { listItems, membersOf, milestoneForAll, NO_FAILURES, withFailure, withItem } from "../plan/items.js";
import type { ForEachMilestone, Item, ItemMilestone, Items, ListedMilestone, Milestone } from "../plan/milestone.js";
import { isListed } from "../plan/milestone.js";
import { findMilestone, updateMilestone } from "../plan/plan.js";
import { NO_REPEATS } from "../plan/repeats.js";
import type { Using } from "../run/context.js";
import { NEW_ATTEMPT } from "../run/turn.js";
import type { State, Update } from "../state.js";

/*
 * Works through a `for_each`. The plan holds one item at a time. The lists of items are immutable stored rows, so every
 * checkpoint sees the list as it was at that time.
 */

/** This many failures in a row likely share a cause, so further items would only waste the budget. */
const MAX_IN_A_ROW = 20;

const save = (run: Using<"transcript">, value: unknown) => run.transcript.saveOutput(JSON.stringify(value));

/** Reads the items from their source. Undefined if a glob matches nothing. */
export async function beginItems(
  { job }: State,
  run: Using<"ledger" | "transcript" | "checkout">,
  group: ForEachMilestone,
): Promise<Items | undefined> {
  const own = group.author === "owner" ? job.milestones?.find(({ id }) => id === group.id)?.for_each : undefined;
  const source = own ?? group.for_each;
  const { checkout } = run;
  const texts = await listItems(source, (glob) =>
    filesMatching(checkout.folder, [glob], (path) => checkout.resolve(path)),
  );
  if (texts.length > LIMITS.items)
    throw new Stop("failed", `${group.id} has ${texts.length} items, and may have 200,000.`);
  if (texts.length === 0) return undefined;
  const all = await save(
    run,
    texts.map((text, index) => [index + 1, text]),
  );
  return newRound(run, group, { all, total: texts.length, done: 0 }, all);
}

function newRound(
  run: Using<"ledger">,
  group: ForEachMilestone,
  { all, total, done }: Pick<Items, "all" | "total" | "done">,
  round: number,
): Items {
  const items = { all, total, round, begun: 0, attempt: group.attempts, done, failed: NO_FAILURES };
  return givesItemsToChildren(group) ? { ...items, start: { timeMs: run.ledger.spent.timeMs, done } } : items;
}

/** Starts a new round after a person's help, with the items that failed, and then those that were not reached. */
export async function anotherRound(
  run: Using<"ledger" | "query" | "thread" | "transcript">,
  group: ListedMilestone,
): Promise<Items> {
  const { items } = group;
  const failed: Item[] = [];
  for (let row = items.failed.last; row !== null; ) {
    const [item, before] = JSON.parse(String(await readOutput(run.query, run.thread.id, row)));
    failed.push(item);
    row = before;
  }
  const list = [
    ...failed.sort(([a], [b]) => a - b),
    ...(await run.transcript.readList<Item>(items.round)).slice(items.begun),
  ];
  return newRound(run, group, items, await save(run, list));
}

/** The items that are next in the round, in batches. There are none once too many have failed in a row. */
export async function nextBatches(
  run: Using<"transcript">,
  { batch = 1 }: ForEachMilestone,
  items: Items,
  most: number,
) {
  if (items.failed.inARow >= MAX_IN_A_ROW) return [];
  const next = (await run.transcript.readList<Item>(items.round)).slice(items.begun, items.begun + most * batch);
  return Array.from({ length: Math.ceil(next.length / batch) }, (_, at) => next.slice(at * batch, (at + 1) * batch));
}

/** The fields that mark an item's milestone as begun, so that its checks are not tried before the work. */
export const begunNow = ({ effects }: State, run: Using<"effects">) => ({
  status: "active" as const,
  attempts: 1,
  since: Math.max(effects.seen, run.effects.seen),
});

/**
 * Puts the next item into the plan, unless none is left or children work on the items. Only the first item of a round
 * has its checks tried before the work.
 */
export async function nextItem(
  state: State,
  run: Using<"effects" | "transcript">,
  group: ForEachMilestone,
  items: Items,
): Promise<Update> {
  const [members] = givesItemsToChildren(group) ? [] : await nextBatches(run, group, items, 1);
  if (!members) return { plan: withItem(state.plan, group, items, undefined) };
  const next = { ...milestoneForAll(group, members), ...(items.begun > 0 && begunNow(state, run)) };
  return { plan: withItem(state.plan, group, { ...items, begun: items.begun + members.length }, next) };
}

/** Returns the `for_each` milestone to which an item or a batch belongs. */
export function groupOf({ plan, assignment }: State, { id, parent }: ItemMilestone): Milestone {
  const group = itemsAssigned(assignment)?.group ?? findMilestone(plan, parent);
  if (!group) throw new Error(`The plan has lost the milestone that ${id} is an item of.`);
  return group;
}

/** An item whose work is over. `cause` is set if the item failed. */
export interface Ending {
  item: Item;
  cause?: string;
}

/**
 * Counts the items that one conversation has ended, and logs them for the report. A child only notes its failures,
 * for its parent to count.
 */
export async function countEndings(
  { plan, assignment }: State,
  run: Using<"record" | "transcript">,
  group: Milestone,
  endings: Ending[],
  effort: ItemEffort = {},
): Promise<Update> {
  const failures = endings.flatMap(({ item, cause }) => (cause === undefined ? [] : { item, cause }));
  const assigned = itemsAssigned(assignment);
  if (assigned) return { assignment: { ...assigned, failed: [...assigned.failed, ...failures] } };
  if (!isListed(group) || endings.length === 0) return {};
  for (const { item, cause } of endings)
    await run.record({ type: "item_ended", group: group.id, number: item[0], item: item[1], cause, ...effort });
  let { failed } = group.items;
  for (const { item, cause } of failures)
    failed = withFailure(failed, item, cause, await save(run, [item, failed.last]));
  const passed = endings.length - failures.length;
  const items = {
    ...group.items,
    done: group.items.done + passed,
    failed: { ...failed, inARow: passed > 0 ? 0 : failed.inARow + 1 },
  };
  return { plan: updateMilestone(plan, group.id, { items }) };
}

/**
 * Moves on from an item or a batch to a fresh context. Only the receipts of outside actions are carried over.
 * @param cause Why the item or batch failed, if it did.
 */
export async function afterItem(
  state: State,
  run: Using<"effects" | "record" | "sizes" | "transcript">,
  child: ItemMilestone,
  cause?: string,
): Promise<Update> {
  const endings = membersOf(child).map((item) => ({ item, cause }));
  const counted = await countEndings(state, run, groupOf(state, child), endings);
  const group = groupOf({ ...state, ...counted }, child);
  const onlyWhatIsDone = { ...state.plan, milestones: state.plan.milestones.filter(({ status }) => status === "done") };
  const outside = receiptsIn(await run.transcript.read(state.window)).filter(({ reach }) => reach === "outside");
  return {
    ...counted,
    ...(isListed(group) ? await nextItem(state, run, group, group.items) : { plan: onlyWhatIsDone }),
    ...(outside.length > 0 && { knowledge: addReceipts(state.knowledge, outside, child.id, run.sizes("executor")) }),
    ...(state.setbacks > 0 && { setbacks: 0 }),
    window: emptied(state.window),
    turn: NEW_ATTEMPT,
    repeats: NO_REPEATS,
  };
}
