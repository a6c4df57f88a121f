import { parse } from "node:path";
import { listSome, oneLine, plural } from "../base/text.js";
import { fill } from "../job/vars.js";
import { childrenOf, type Item, type Items, type Milestone, type Plan, updateMilestone, withChildren } from "./plan.js";

/** Finished items that stay in the plan, so that the next one sees how they went. */
const SHOWN_DONE = 3;
const NAMED_FAILURES = 20;

export const NO_FAILURES: Items["failed"] = { count: 0, inARow: 0, last: null, names: [] };

/** The milestone for one item. In a command or a pattern, the item stays text. */
export function milestoneFor(group: Milestone, item: Item): Milestone {
  const [number, text] = item;
  const { title, instructions, checks, tools, author, recheck } = group;
  const vars = { item: text, stem: parse(text).name, index: String(number) };
  const filled = fill({ title, instructions, checks }, vars, (value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return {
    ...filled,
    id: `${group.id}.${number}`,
    title: oneLine(filled.title === title ? `${title}: ${text}` : filled.title, 500),
    ...{ tools, author, item, parent: group.id, status: "pending", attempts: 0 },
    ...(recheck && { recheck }),
  };
}

/** Records the group's progress, and puts the next item after the last few that are done. */
export function withItem(plan: Plan, group: Milestone, items: Items, next: Milestone | undefined): Plan {
  const done = childrenOf(plan, group.id).filter(({ status }) => status === "done");
  // Finished items lose their checks and instructions, which would be saved again with every item.
  const shown = done.slice(-SHOWN_DONE).map(({ instructions: _, ...child }) => ({ ...child, checks: [] }));
  return updateMilestone(withChildren(plan, group.id, next ? [...shown, next] : shown), group.id, { items });
}

/** @param row Where the item has been stored, after the failures before it. */
export function withFailure({ count, inARow, names }: Items["failed"], [, text]: Item, cause: string, row: number) {
  const named = [...names, `${oneLine(text, 200)} (${oneLine(cause, 120)})`].slice(0, NAMED_FAILURES);
  return { count: count + 1, inARow: inARow + 1, last: row, names: named };
}

export function describeItems({ done, total, failed }: Items): string {
  const unnamed = failed.count - failed.names.length;
  const failures = `${listSome(failed.names, NAMED_FAILURES)}${unnamed > 0 ? `, and ${unnamed} more that the log names` : ""}`;
  return `${done} of ${plural(total, "item")} done.${failed.count > 0 ? ` Not done: ${failures}` : ""}`;
}
