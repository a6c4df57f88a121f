import { parse } from "node:path";
import { listSome, oneLine, plural } from "../base/text.js";
import { fill } from "../job/vars.js";
import type { ForEachMilestone, Item, ItemMilestone, Items, Milestone } from "./milestone.js";
import { isItem } from "./milestone.js";
import { childrenOf, distinct, type Plan, updateMilestone, withChildren } from "./plan.js";

/** How many finished items stay in the plan, so that the next item can see how they went. */
const SHOWN_DONE = 3;
const NAMED_FAILURES = 20;

export const NO_FAILURES: Items["failed"] = { count: 0, inARow: 0, last: null, names: [] };

const asLiteral = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export async function listItems(
  source: ForEachMilestone["for_each"],
  filesOf: (glob: string) => Promise<string[]>,
): Promise<string[]> {
  if (typeof source === "string") return filesOf(source);
  return Array.isArray(source) ? source : Array.from({ length: source.count }, (_, index) => String(index + 1));
}

/** The milestone for one item. The item's text is escaped where it goes into a command or a pattern. */
export function milestoneFor(group: Milestone, item: Item): ItemMilestone {
  const [number, text] = item;
  const { title, instructions, checks, tools, author, recheck } = group;
  const vars = { item: text, stem: parse(text).name, index: String(number) };
  const filled = fill({ title, instructions, checks }, vars, asLiteral);
  return {
    ...filled,
    id: `${group.id}.${number}`,
    title: oneLine(filled.title === title ? `${title}: ${text}` : filled.title, 500),
    ...{ tools, author, item, parent: group.id, status: "pending", attempts: 0 },
    ...(recheck && { recheck }),
  };
}

/** The milestone for the items of one conversation. */
export function milestoneForAll(group: Milestone, members: Item[]): ItemMilestone {
  const parts = members.map((item) => milestoneFor(group, item));
  const [first] = parts as [ItemMilestone];
  if (parts.length === 1) return first;
  const common = parts.every(({ instructions }) => instructions === first.instructions);
  const lines = parts.map(
    ({ title, instructions }) => `- ${title}${instructions && !common ? `\n${instructions}` : ""}`,
  );
  const list = `Do each of these ${parts.length} items. Each is checked by itself.\n${lines.join("\n")}`;
  return {
    ...first,
    id: `${first.id}-${members.at(-1)?.[0]}`,
    title: oneLine(parts.map(({ title }) => title).join("; "), 500),
    instructions: common && first.instructions ? `${list}\n\n${first.instructions}` : list,
    checks: distinct(parts.flatMap(({ checks }) => checks)),
    members,
  };
}

export const membersOf = ({ item, members }: ItemMilestone): Item[] => members ?? [item];

export const nameItems = (members: Item[]): string => listSome(members.map(([, text]) => oneLine(text, 200)));

/** Whether an item's title, instructions or checks name this file. */
export function namesFile(group: Milestone, item: Item, path: string): boolean {
  const { title, instructions = "", checks } = milestoneFor(group, item);
  const texts = [item[1], title, instructions, ...checks.flatMap(({ run = "", file = "" }) => [run, file])];
  const whole = new RegExp(`(?<![\\w.-])${asLiteral(path)}(?![\\w/-]|\\.\\w)`);
  return texts.some((text) => whole.test(text));
}

/** Records the group's progress, and puts the next item after the last few that are done. */
export function withItem(plan: Plan, group: Milestone, items: Items, next: ItemMilestone | undefined): Plan {
  const done = childrenOf(plan, group.id)
    .filter(isItem)
    .filter(({ status }) => status === "done");
  // Finished items lose their checks and instructions, which would be saved again with every item.
  const shown = done
    .slice(-SHOWN_DONE)
    .map(({ instructions: _i, members: _m, ...child }) => ({ ...child, checks: [] }));
  return updateMilestone(withChildren(plan, group.id, next ? [...shown, next] : shown), group.id, { items });
}

/** @param row The stored row that holds this item and links to the earlier failures. */
export function withFailure({ count, inARow, names }: Items["failed"], [, text]: Item, cause: string, row: number) {
  const named = [...names, `${oneLine(text, 200)} (${oneLine(cause, 120)})`].slice(0, NAMED_FAILURES);
  return { count: count + 1, inARow, last: row, names: named };
}

export function describeItems({ done, total, failed }: Items): string {
  const unnamed = failed.count - failed.names.length;
  const failures = `${listSome(failed.names, NAMED_FAILURES)}${unnamed > 0 ? `, and ${unnamed} more that the log names` : ""}`;
  return `${done} of ${plural(total, "item")} done.${failed.count > 0 ? ` Not done: ${failures}` : ""}`;
}

/** How long the rest of a parallel round will take at its pace so far. Undefined until an item has ended. */
export function timeLeftMs({ start, done, total, failed }: Items, timeMs: number): number | undefined {
  const ended = done - (start?.done ?? 0) + failed.count;
  if (!start || ended <= 0) return undefined;
  return Math.round(((timeMs - start.timeMs) / ended) * (total - done - failed.count));
}
