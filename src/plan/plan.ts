import { code, oneLine } from "../base/text.js";
import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import { type Author, isItem, type Milestone } from "./milestone.js";

/**
 * The plan is a tree kept as a flat list, in which children stand just before their parent. So the first milestone
 * that is not done is always the one to work on, and a parent comes up again once its children are done.
 */
export interface Plan {
  milestones: Milestone[];
  /** The planner's proposals, where the owner gave none. Set by the first plan for a goal, and never changed. */
  proposed: {
    done_when: Check[];
    protect: string[];
    trust?: string[];
    /** The planner's `protect` patterns, if the owner has set their own. These files count as test configuration. */
    machinery?: string[];
  };
  replans: number;
  /** The goal has been amended since this plan was made. */
  outdated?: boolean;
}

export const NO_PLAN: Plan = { milestones: [], proposed: { done_when: [], protect: [] }, replans: 0 };

/** The first plan for a goal may propose the final checks and the protection, and needs approval. */
export const nextIsFirstForGoal = (plan: Plan): boolean => plan.milestones.length === 0 || plan.outdated === true;

export const currentMilestone = (plan: Plan): Milestone | undefined =>
  plan.milestones.find((milestone) => milestone.status !== "done");

export function updateMilestone(plan: Plan, id: string, change: Partial<Milestone>): Plan {
  return { ...plan, milestones: plan.milestones.map((each) => (each.id === id ? { ...each, ...change } : each)) };
}

export const findMilestone = (plan: Plan, id: string | undefined): Milestone | undefined =>
  id === undefined ? undefined : plan.milestones.find((milestone) => milestone.id === id);

/** A milestone's ancestors, from its parent up to the top. */
export function ancestors(plan: Plan, { parent }: Pick<Milestone, "parent">): Milestone[] {
  const found = findMilestone(plan, parent);
  // Searching only further down the list ends the walk even if an edit has put a cycle into the plan.
  return found
    ? [found, ...ancestors({ ...plan, milestones: plan.milestones.slice(plan.milestones.indexOf(found) + 1) }, found)]
    : [];
}

/** Lists the milestones with each parent before its children. */
export function inReadingOrder(plan: Plan): Milestone[] {
  return [...new Set(plan.milestones.flatMap((milestone) => [...ancestors(plan, milestone).reverse(), milestone]))];
}

/** Replaces a milestone's children. With no parent, the whole plan. */
export function withChildren(plan: Plan, parent: string | undefined, children: Milestone[]): Plan {
  if (parent === undefined) return { ...plan, milestones: children };
  const others = plan.milestones.filter((milestone) => milestone.parent !== parent);
  const placed = children.map((child) => ({ ...child, parent }));
  return {
    ...plan,
    milestones: others.toSpliced(
      others.findIndex(({ id }) => id === parent),
      0,
      ...placed,
    ),
  };
}

export const childrenOf = (plan: Plan, parent: string | undefined): Milestone[] =>
  plan.milestones.filter((milestone) => milestone.parent === parent);

export interface Patterns {
  protect: string[];
  freeze: string[];
  hide: string[];
}

export function patternsOf({ workspace }: Job, plan: Plan): Patterns {
  const { protect = plan.proposed.protect, freeze = [], hide = [] } = workspace;
  return { protect, freeze, hide };
}

export const isProtected = (job: Job, plan: Plan): boolean => Object.values(patternsOf(job, plan)).flat().length > 0;

/** Describes the patterns for the owner, and marks those that are frozen or hidden. */
export function describePatterns(job: Job, plan: Plan, quote = (pattern: string) => pattern): string[] {
  const { protect, freeze, hide } = patternsOf(job, plan);
  const as = (patterns: string[], how: string) => patterns.map((pattern) => quote(pattern) + how);
  return [...as(protect, ""), ...as(freeze, " (may be added to)"), ...as(hide, " (hidden)")];
}

export const trustedPatterns = (job: Job, plan: Plan): string[] => job.workspace.trust ?? plan.proposed.trust ?? [];

/** The owner's last milestone, even if the planner has added repairs after it. If there is none, the plan's last. */
export const decidingMilestone = ({ milestones }: Plan): Milestone | undefined =>
  milestones.findLast(({ author, parent }) => author === "owner" && parent === undefined) ?? milestones.at(-1);

export const doneWhen = (job: Job, plan: Plan): Check[] =>
  job.done_when.length > 0 ? job.done_when : plan.proposed.done_when;

/**
 * The checks that decide the job, and who wrote them. With no `done_when` they are the deciding milestone's:
 * earlier milestones may describe stages that later ones rightly replace.
 */
export function finalChecks(job: Job, plan: Plan, last = decidingMilestone(plan)): { checks: Check[]; author: Author } {
  // A child's plan holds only its item, so the item's checks are the final checks.
  const own = isItem(last) ? [] : doneWhen(job, plan);
  const checks = distinct([...(own.length > 0 ? own : (last?.checks ?? [])), ...job.invariants]);
  if (own.length === 0) return { checks, author: last?.author ?? "owner" };
  return { checks, author: job.done_when.length > 0 ? "owner" : "planner" };
}

/** A key that is equal for checks that test the same thing. It is stable because parsing orders a check's keys. */
export const checkKey = ({ timeout: _, ...check }: Check): string => JSON.stringify(check);

/** Drops repeats, keeping the first of each. */
export function distinct(checks: Check[]): Check[] {
  const seen = new Set<string>();
  return checks.filter((check) => !seen.has(checkKey(check)) && seen.add(checkKey(check)));
}

export function describeCheck(check: Check): string {
  if (check.use !== undefined) return `${check.use} ${oneLine(JSON.stringify(check.with ?? {}), 2000)}`;
  if (check.human !== undefined) return `a person says yes to: ${check.human}`;
  if (check.judge !== undefined)
    return `a judge's opinion of ${check.files?.join(", ") ?? "the changed files"}: ${check.judge}`;
  const matching = check.matches === undefined ? "" : `, output matching /${check.matches}/`;
  if (check.call !== undefined)
    return `call ${check.call} ${oneLine(JSON.stringify(check.with ?? {}), 2000)}${matching}`;
  if (check.citations) {
    const { file, sources } = check.citations;
    return `each quotation in ${code(file)}, written like "exact words" (name.pdf, p. 3), is on that page of a file in ${sources.join(", ")}`;
  }
  const rule = check.ratchet ? "that has passed may fail" : "may be missing or skipped";
  const report = check.junit === undefined ? "" : ` (no test in ${check.junit} ${rule})`;
  const times = check.repeat ? ` ${check.repeat} times` : "";
  if (check.run !== undefined) return `run ${code(check.run)}${times}${matching}${report}`;
  return [
    `file ${code(check.file ?? "")}`,
    check.contains !== undefined && `containing ${JSON.stringify(check.contains)}`,
    check.matches !== undefined && `matching /${check.matches}/`,
    check.min_words !== undefined && `at least ${check.min_words} words`,
    check.max_words !== undefined && `at most ${check.max_words} words`,
    check.json_schema && `fitting the JSON Schema ${oneLine(JSON.stringify(check.json_schema), 2000)}`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function isAmong(checks: Check[], check: Check): boolean {
  const key = checkKey(check);
  return checks.some((each) => checkKey(each) === key);
}
