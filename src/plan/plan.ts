import { code, listSome, oneLine } from "../base/text.js";
import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import type { Score } from "./score.js";

export type Author = "owner" | "planner";

/**
 * The plan is a tree kept as a flat list, in which children stand just before their parent. So the first milestone
 * that is not done is always the one to work on, and a parent comes up again once its children are done.
 */
export interface Milestone {
  id: string;
  title: string;
  instructions?: string;
  checks: Check[];
  tools?: string[];
  /** Wait for a person once the checks have passed. */
  approve?: boolean;
  author: Author;
  status: "pending" | "active" | "done";
  /** The work may be done already, so the checks run before any model call. In a `for_each`, this applies per item. */
  recheck?: boolean;
  /** Attempts begun, across replans. */
  attempts: number;
  /** How many racers work on the milestone, or on each of its items. It is cleared when the race is over. */
  racers?: number;
  /** How many times the milestone has been escalated to a stronger model. */
  escalations?: number;
  /** How its checks fared before the work, if they were tried. */
  before?: Score;
  /** The executor's own words on finishing. */
  summary?: string;
  /** The thread's step count when it was verified. */
  step?: number;
  parent?: string;
  /** The milestone's children are planned when it is reached. */
  expand?: boolean;
  /** The spending totals within which an expanded milestone should finish. */
  share?: Share;
  /** The milestone is a template for its children, which are made one item at a time. */
  for_each?: Written["for_each"];
  /** How many of its items, or batches, are worked on at once. Above one, each is a child thread. */
  parallel?: number;
  /** How many of its items share a conversation. */
  batch?: number;
  /** How far `for_each` has got. */
  items?: Items;
  /** For a child of a `for_each`: its item. */
  item?: Item;
  /** For a batch: all its items, of which `item` is the first. */
  members?: Item[];
  /**
   * The newest change to the effect ledger when the milestone began. An undo needs it, because ids can repeat elsewhere
   * in the plan.
   */
  since?: number;
}

/** An item's number, counted from 1, and its text. */
export type Item = [number, string];

/** The progress of a `for_each`. The lists of items are stored rows, so its size does not grow with their length. */
export interface Items {
  /** The stored row that lists all the items, and their count. */
  all: number;
  total: number;
  /** The stored row that lists this round's items, and how many of them have been begun. */
  round: number;
  begun: number;
  /** The group's `attempts` when the round began. A person's help raises that count, which starts the next round. */
  attempt: number;
  done: number;
  /**
   * `last` is a stored row with the latest failed item and the id of the row before it. `names` are the first few
   * failures.
   */
  failed: { count: number; inARow: number; last: number | null; names: string[] };
  /** The thread's running time and `done` when the round began. This field and those below are for `parallel`. */
  start?: { timeMs: number; done: number };
  /** The stored row with the latest items that need a serial retry. Each such row links to the previous one. */
  alone?: number;
  /** All items' checks have been run again on the merged files. */
  rechecked?: boolean;
  /** No child is left, so the verifier can end the round. */
  over?: boolean;
}

export interface Share {
  steps: number;
  tokens: number;
  cost?: number;
  timeMs: number;
  deadline?: string;
}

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

export type Written = NonNullable<Job["milestones"]>[number];

/** Omits `race`, `minimize` and `maximize`. They are read from the job, which no model or state edit can change. */
export function newMilestone({ race: _r, minimize: _m, maximize: _x, ...written }: Written, author: Author): Milestone {
  // Keep only the count of the owner's list. The job has the list, and a copy would be saved with every plan change.
  const items = author === "owner" &&
    Array.isArray(written.for_each) && { for_each: { count: written.for_each.length } };
  return {
    ...written,
    ...items,
    title: oneLine(written.title ?? written.id, 500),
    author,
    status: "pending",
    attempts: 0,
  };
}

/** The first plan for a goal may propose the final checks and the protection, and needs approval. */
export const nextIsFirstForGoal = (plan: Plan): boolean => plan.milestones.length === 0 || plan.outdated === true;

export const currentMilestone = (plan: Plan): Milestone | undefined =>
  plan.milestones.find((milestone) => milestone.status !== "done");

export function updateMilestone(plan: Plan, id: string, change: Partial<Milestone>): Plan {
  return { ...plan, milestones: plan.milestones.map((each) => (each.id === id ? { ...each, ...change } : each)) };
}

export const isGroup = ({ expand, for_each }: Milestone): boolean => Boolean(expand || for_each);

export const isParallel = ({ parallel = 1 }: Pick<Milestone, "parallel">): boolean => parallel > 1;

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
  const own = last?.item ? [] : doneWhen(job, plan);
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

/** Describes a milestone's `expand` or `for_each`, as text to follow its title. */
export function describeExpansion({ expand, for_each: source, parallel = 1, batch = 1 }: Milestone): string {
  if (!source) return expand ? " (planned when it is reached)" : "";
  const how = [batch > 1 && `, in batches of ${batch}`, parallel > 1 && `, ${parallel} at once`]
    .filter(Boolean)
    .join("");
  if (typeof source === "string") return ` (for each of ${source}${how})`;
  return ` (for each of ${Array.isArray(source) ? listSome(source) : source.count}${how})`;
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
