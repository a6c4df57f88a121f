import type { Job } from "../job/schema.js";
import { describeExpansion, type Milestone } from "./milestone.js";
import { checkKey, describeCheck, distinct, findMilestone, inReadingOrder, type Plan } from "./plan.js";
import { droppedChecks } from "./revise.js";

export type ChangeKind = "added" | "removed" | "same";

export interface ComparedLine {
  text: string;
  change: ChangeKind;
}

export interface MilestoneChange {
  id: string;
  change: ChangeKind | "changed";
  /** The milestone's title, how it is worked through, and its instructions. */
  lines: ComparedLine[];
  /** A check is `weakened` if the new plan drops it and runs it nowhere later. */
  checks: { text: string; change: ChangeKind | "weakened" }[];
}

function changeOf(was: boolean, is: boolean): ChangeKind {
  if (!is) return "removed";
  return was ? "same" : "added";
}

export const compareLines = (before: string[], after: string[]): ComparedLine[] =>
  [...new Set([...before, ...after])].map((text) => ({
    text,
    change: changeOf(before.includes(text), after.includes(text)),
  }));

const linesOf = (milestone: Milestone | undefined): string[] =>
  milestone ? [milestone.title + describeExpansion(milestone), milestone.instructions ?? []].flat() : [];

/** The unfinished milestones that both plans have, in their former order. Empty if the new plan keeps that order. */
export function formerOrder(before: Plan, after: Plan): string[] {
  const openIn = (plan: Plan) => inReadingOrder(plan).flatMap(({ id, status }) => (status === "done" ? [] : id));
  const [was, is] = [openIn(before), openIn(after)];
  const former = was.filter((id) => is.includes(id));
  return is.filter((id) => was.includes(id)).some((id, index) => id !== former[index]) ? former : [];
}

/** What a new plan does to each unfinished milestone. Those that it removes come last. */
export function comparePlans(job: Job, before: Plan, after: Plan): MilestoneChange[] {
  const dropped = new Set(droppedChecks(job, before, after).map(checkKey));
  const open = [...inReadingOrder(after), ...inReadingOrder(before)].filter(({ status }) => status !== "done");
  return [...new Set(open.map(({ id }) => id))].map((id) => {
    const [was, is] = [findMilestone(before, id), findMilestone(after, id)];
    const lines = compareLines(linesOf(was), linesOf(is));
    const checks = distinct([...(was?.checks ?? []), ...(is?.checks ?? [])]).map((check) => {
      const key = checkKey(check);
      const holds = (milestone?: Milestone) => milestone?.checks.some((own) => checkKey(own) === key) ?? false;
      return {
        text: describeCheck(check),
        change: dropped.has(key) ? ("weakened" as const) : changeOf(holds(was), holds(is)),
      };
    });
    const edited = was && is && [...lines, ...checks].some(({ change }) => change !== "same");
    return { id, change: edited ? "changed" : changeOf(Boolean(was), Boolean(is)), lines, checks };
  });
}
