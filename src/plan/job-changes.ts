import { canonicalJson, oneLine } from "../base/text.js";
import { isKeys } from "../base/types.js";
import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import { describeCheck } from "./plan.js";

/** One line of the difference between two jobs. */
export interface JobChange {
  /** Such as `tools.shell.network`. */
  key: string;
  change: "added" | "removed";
  value: string;
}

const MAX_VALUE_CHARS = 2000;
const CHECK_LISTS = /(^|\.)(done_when|invariants|checks)$/;

export const describeJobChange = ({ key, change, value }: JobChange): string =>
  `${change === "added" ? "+" : "-"} ${key}: ${value}`;

/** Lists a changed value as a removal and an addition. For a list, only the items that differ are named. */
export function compareJobs(before: Job, after: Job): JobChange[] {
  return compare("", withMilestonesById(before), withMilestonesById(after));
}

function withMilestonesById({ milestones, $schema: _, ...job }: Job) {
  const byId = Object.fromEntries((milestones ?? []).map(({ id, ...rest }) => [id, rest]));
  return { ...job, milestones: { "(order)": milestones?.map(({ id }) => id).join(", "), ...byId } };
}

function compare(key: string, before: unknown, after: unknown): JobChange[] {
  if (canonicalJson(before) === canonicalJson(after)) return [];
  const line = (change: JobChange["change"]) => (value: unknown) => ({ key, change, value: describe(key, value) });
  if (isKeys(before ?? {}) && isKeys(after ?? {})) {
    const [was, is] = [Object(before), Object(after)];
    const inside = Object.keys({ ...was, ...is }).flatMap((name) =>
      compare(key ? `${key}.${name}` : name, was[name], is[name]),
    );
    if (inside.length > 0) return inside;
  }
  const itemsOf = (value: unknown) => (value === undefined ? [] : [value].flat());
  const [was, is] = [itemsOf(before), itemsOf(after)];
  const missingFrom = (items: unknown[]) => {
    const known = new Set(items.map(canonicalJson));
    return (item: unknown) => !known.has(canonicalJson(item));
  };
  const lines = [
    ...was.filter(missingFrom(is)).map(line("removed")),
    ...is.filter(missingFrom(was)).map(line("added")),
  ];
  if (lines.length > 0) return lines;
  // The lists differ only in order, or one is empty and the other missing, so show both whole.
  const whole = (value: unknown) => oneLine(JSON.stringify(value) ?? "not given", MAX_VALUE_CHARS);
  return [
    { key, change: "removed", value: whole(before) },
    { key, change: "added", value: whole(after) },
  ];
}

function describe(key: string, value: unknown): string {
  if (typeof value === "string") return oneLine(value, MAX_VALUE_CHARS);
  if (!CHECK_LISTS.test(key)) return oneLine(JSON.stringify(value), MAX_VALUE_CHARS);
  const check = value as Check;
  return describeCheck(check) + (check.timeout ? `, within ${check.timeout}` : "");
}
