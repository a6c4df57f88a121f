import { readChildren, retireChild } from "../../db/children.js";
import { areWanted, hasItemsWithChildren, NO_CHILDREN } from "../../plan/children.js";
import type { Using } from "../../run/context.js";
import type { State, Update } from "../../state.js";
import { effortOf } from "./take-in.js";

/*
 * A child is retired only after a checkpoint without it is saved, so a crash cannot lose work that was never merged. An
 * open child that the state does not list belongs to another branch of the thread's history, and is dismissed. Its
 * actions pass to the parent, which treats them as it treats unseen actions after a rewind.
 */

type Run = Using<"children" | "lease" | "query" | "thread">;

/**
 * Retires the children whose results have been taken in, and dismisses the children that are not needed.
 * @param isFirst The run has just begun, perhaps from an earlier checkpoint than the one at which the last run ended.
 */
export async function retireChildren(
  { children, plan }: State,
  run: Run & Using<"record">,
  { isFirst, cancelled }: { isFirst: boolean; cancelled: boolean },
): Promise<Update & { dismissed?: boolean }> {
  if (run.thread.parent) return {};
  for (const { thread, change } of children.left) await retireChild(run.lease, thread, change);
  const { beaten = [], ...rest } = children;
  if (beaten.length > 0) await run.children.cancel(beaten);
  for (const thread of beaten) await retireChild(run.lease, thread);
  if (cancelled) await recordUnfinishedItems({ children, plan }, run);
  if (children.open.length > 0 && (cancelled || !areWanted(children, plan)))
    return { children: NO_CHILDREN, dismissed: await dismissChildren(run, []) };
  const kept = children.open.map(({ thread }) => thread);
  return {
    ...(children.left.length + beaten.length > 0 && { children: { ...rest, left: [] } }),
    dismissed: isFirst && (await dismissChildren(run, kept)),
  };
}

/** A cancel ends the items that children still have. Without a record, the board and the report would lose them. */
async function recordUnfinishedItems(
  { children, plan }: Pick<State, "children" | "plan">,
  run: Using<"query" | "record" | "thread">,
): Promise<void> {
  const group = plan.milestones.find((milestone) => milestone.status === "active" && hasItemsWithChildren(milestone));
  if (!group) return;
  const rows = await readChildren(run.query, run.thread.id);
  const cause = "The thread was cancelled before this item was done.";
  for (const child of children.open) {
    const row = rows.find(({ thread }) => thread === child.thread);
    const effort = row && effortOf(row, child);
    for (const [number, item] of child.items)
      await run.record({ type: "item_ended", group: group.id, number, item, cause, ...effort });
  }
}

/** Ends all open children except `kept`, and discards their work. Returns whether any child was ended. */
export async function dismissChildren(run: Run, kept: string[]): Promise<boolean> {
  const open = await readChildren(run.query, run.thread.id);
  const unwanted = open.map(({ thread }) => thread).filter((thread) => !kept.includes(thread));
  if (unwanted.length === 0) return false;
  await run.children.cancel(unwanted);
  for (const thread of unwanted) await retireChild(run.lease, thread);
  await run.children.putAwayCopies();
  return true;
}
