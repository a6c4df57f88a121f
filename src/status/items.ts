import { code, oneLine, plural } from "../base/text.js";
import { formatCost } from "../budget/limits.js";
import type { Branch } from "../db/branches.js";
import type { Query } from "../db/database.js";
import { readSome } from "../db/log.js";
import type { Event } from "../events/events.js";
import type { Item } from "../plan/milestone.js";
import type { ChildStatus } from "../run/child-runs.js";
import type { ThreadStatus } from "./describe.js";
import type { Section } from "./markdown.js";

const MAX_ROWS = 5000;

type ItemRow = Extract<Event, { type: "item_ended" }>;

/** How each of the latest items on a branch last ended, in the order of the plan and of their lists. */
async function readItemRows(query: Query, branch: Branch, limit: number) {
  const { events, total } = await readSome(query, branch, "item", limit);
  const groups = new Map<string, Map<number, ItemRow>>();
  for (const { fields } of events) {
    if (fields?.type === "item_ended")
      groups.set(fields.group, (groups.get(fields.group) ?? new Map()).set(fields.number, fields));
  }
  const rows = [...groups.values()].flatMap((group) => [...group.values()].sort((a, b) => a.number - b.number));
  return { rows, isCut: total > limit };
}

/** The items that each child got to pass, under the id of the first of them. */
export async function passedTogether(query: Query, branch: Branch): Promise<Map<string, Item[]>> {
  const { rows } = await readItemRows(query, branch, Number.MAX_SAFE_INTEGER);
  const byChild = new Map<string, [id: string, items: Item[]]>();
  for (const { thread, cause, group, number, item } of rows) {
    if (!thread || cause !== undefined) continue;
    const [id, items] = byChild.get(thread) ?? [`${group}.${number}`, []];
    byChild.set(thread, [id, [...items, [number, item]]]);
  }
  return new Map(byChild.values());
}

/** The report's row for each item that has ended or is with a child. */
export async function itemSection(
  query: Query,
  branch: Branch,
  { children = [], spent }: ThreadStatus,
): Promise<Section> {
  const { rows, isCut } = await readItemRows(query, branch, MAX_ROWS);
  const effortOf = ({ thread, steps = 0, tokens = 0, cost, sharedBy }: Partial<ItemRow>) => {
    const parts = [plural(steps, "step"), plural(tokens, "token"), cost && formatCost(cost, spent.currency)];
    const shared = sharedBy ? ` for a batch of ${sharedBy}` : "";
    return thread ? ` (${parts.filter(Boolean).join(", ")}${shared}, thread ${thread.slice(0, 8)})` : "";
  };
  const ended = (row: ItemRow) => ({
    done: row.cause === undefined,
    text: `${row.group}.${row.number} ${code(oneLine(row.item, 200))}${row.cause ? `: ${oneLine(row.cause, 300)}` : ""}${effortOf(row)}`,
  });
  const open = (child: ChildStatus) => ({
    done: false,
    text: `${code(child.item)}: ${child.status.replace("_", " ")}${child.reason ? `. ${oneLine(child.reason, 300)}` : ""}${effortOf(child)}`,
  });
  return {
    title: "Items",
    ...(isCut && { text: `These are the last ${MAX_ROWS} to end. The log has them all.` }),
    checklist: [...rows.map(ended), ...children.map(open)],
  };
}

/** The items that ended last, newest first, and whether there are more. */
export async function latestItems(query: Query, branch: Branch, limit: number, offset: number) {
  // An item that was tried again has ended more than once, and only its last end counts.
  for (let wanted = offset + limit + 1; ; wanted *= 2) {
    const { events, total } = await readSome(query, branch, "item", wanted);
    const latest = new Map<string, ItemRow & { id: number }>();
    for (const { id, fields } of events.reverse())
      if (fields?.type === "item_ended" && !latest.has(`${fields.group} ${fields.number}`))
        latest.set(`${fields.group} ${fields.number}`, { ...fields, id });
    const hasMore = latest.size > offset + limit;
    if (hasMore || total <= wanted) return { rows: [...latest.values()].slice(offset, offset + limit), hasMore };
  }
}
