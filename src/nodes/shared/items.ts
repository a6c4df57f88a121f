import { Stop } from "../../base/errors.js";
import { addReceipts, receiptsIn } from "../../context/knowledge.js";
import { emptied } from "../../context/window.js";
import { readOutput } from "../../db/transcript.js";
import { LIMITS } from "../../job/fields.js";
import { milestoneFor, NO_FAILURES, withFailure, withItem } from "../../plan/items.js";
import { findMilestone, type Item, type Items, type Milestone } from "../../plan/plan.js";
import { NO_REPEATS } from "../../plan/repeats.js";
import type { Using } from "../../run/context.js";
import { NEW_ATTEMPT } from "../../run/turn.js";
import type { State, Update } from "../../state.js";
import { filesMatching } from "../../workspace/globs.js";

/*
 * `for_each`. The plan holds one item at a time, and the lists are rows that never change, so every checkpoint finds
 * the list as it was then.
 */

/** This many failures in a row likely share a cause, so further items would only waste the budget. */
const MAX_IN_A_ROW = 20;

const save = (run: Using<"transcript">, value: unknown) => run.transcript.saveOutput(JSON.stringify(value));

/** Reads the items from their source. Undefined if a glob matches nothing. */
export async function beginItems(
  { job }: State,
  run: Using<"transcript" | "workspace">,
  group: Milestone,
): Promise<Items | undefined> {
  const own = group.author === "owner" ? job.milestones?.find(({ id }) => id === group.id)?.for_each : undefined;
  const source = own ?? group.for_each ?? [];
  const texts = await itemsOf(run, source);
  if (texts.length > LIMITS.items)
    throw new Stop("failed", `${group.id} has ${texts.length} items, and may have 200,000.`);
  if (texts.length === 0) return undefined;
  const all = await save(
    run,
    texts.map((text, index) => [index + 1, text]),
  );
  return { all, total: texts.length, round: all, begun: 0, attempt: group.attempts, done: 0, failed: NO_FAILURES };
}

async function itemsOf(
  { workspace }: Using<"workspace">,
  source: NonNullable<Milestone["for_each"]>,
): Promise<string[]> {
  if (typeof source === "string") return filesMatching(workspace.folder, [source], (path) => workspace.resolve(path));
  return Array.isArray(source) ? source : Array.from({ length: source.count }, (_, index) => String(index + 1));
}

/** Starts a new round after a person's help, with the items that failed, and then those that were not reached. */
export async function anotherRound(
  run: Using<"query" | "thread" | "transcript">,
  group: Milestone,
  items: Items,
): Promise<Items> {
  const failed: Item[] = [];
  for (let row = items.failed.last; row !== null; ) {
    const [item, before] = JSON.parse(String(await readOutput(run.query, run.thread.id, row)));
    failed.push(item);
    row = before;
  }
  const list = [...failed.reverse(), ...(await run.transcript.readList<Item>(items.round)).slice(items.begun)];
  return { ...items, round: await save(run, list), begun: 0, attempt: group.attempts, failed: NO_FAILURES };
}

/** Puts the next item into the plan, if there is one. Only a round's first has its checks tried before the work. */
export async function nextItem(
  { plan, effects }: State,
  run: Using<"effects" | "transcript">,
  group: Milestone,
  items: Items,
): Promise<Update> {
  const item =
    items.failed.inARow < MAX_IN_A_ROW ? (await run.transcript.readList<Item>(items.round))[items.begun] : undefined;
  if (!item) return { plan: withItem(plan, group, items, undefined) };
  const started = { status: "active" as const, attempts: 1, since: Math.max(effects.seen, run.effects.seen) };
  const next = { ...milestoneFor(group, item), ...(items.begun > 0 && started) };
  return { plan: withItem(plan, group, { ...items, begun: items.begun + 1 }, next) };
}

/**
 * Moves on from an item, with a fresh context. Only what it did outside the workspace is carried over.
 * @param cause Why the item failed, if it did.
 */
export async function afterItem(
  state: State,
  run: Using<"effects" | "sizes" | "transcript">,
  child: Milestone,
  cause?: string,
): Promise<Update> {
  const group = findMilestone(state.plan, child.parent);
  if (!group?.items || !child.item) throw new Error(`The plan has lost the milestone that ${child.id} is an item of.`);
  const { done, failed } = group.items;
  const progress =
    cause === undefined
      ? { done: done + 1, failed: { ...failed, inARow: 0 } }
      : { failed: withFailure(failed, child.item, cause, await save(run, [child.item, failed.last])) };
  const outside = receiptsIn(await run.transcript.read(state.window)).filter(({ reach }) => reach === "outside");
  return {
    ...(await nextItem(state, run, group, { ...group.items, ...progress })),
    ...(outside.length > 0 && { knowledge: addReceipts(state.knowledge, outside, child.id, run.sizes("executor")) }),
    ...(state.setbacks > 0 && { setbacks: 0 }),
    window: emptied(state.window),
    turn: NEW_ATTEMPT,
    repeats: NO_REPEATS,
  };
}
