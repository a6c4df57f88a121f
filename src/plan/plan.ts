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
  /** The work may be done already, so the checks are run before a model is called. For a `for_each`: each item's. */
  recheck?: boolean;
  /** Attempts begun, across replans. */
  attempts: number;
  /** How many racers work on it, or on each of its items. It is taken off when the race is over. */
  racers?: number;
  /** How many of the job's stronger models have had their turn at it. */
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
  /** The totals by which an expanded milestone should be done. */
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

/** The lists themselves are stored rows, so this is as small for 100,000 items as for three. */
export interface Items {
  /** The stored row that lists all the items, and their count. */
  all: number;
  total: number;
  /** The stored row that lists this round's items, and how many of them have been begun. */
  round: number;
  begun: number;
  /** The parent's attempts when the round began. A person's help adds one, which starts the next. */
  attempt: number;
  done: number;
  /**
   * `last` is a stored row with the latest failed item and the id of the row before it. `names` are the first few
   * failures.
   */
  failed: { count: number; inARow: number; last: number | null; names: string[] };
  /** The rest is for `parallel`. The thread's running time and `done` when the round began. */
  start?: { timeMs: number; done: number };
  /** A stored row with the latest items that must be redone in the thread's own folder, and the id of the row before it. */
  alone?: number;
  /** All items' checks have been run again on the merged files. */
  rechecked?: boolean;
  /** No child is left, and the round is the verifier's to end. */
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
    /** What the planner would have protected, where the owner has said what is. It counts as part of the checks. */
    machinery?: string[];
  };
  replans: number;
  /** The goal has been amended since this plan was made. */
  outdated?: boolean;
}

export const NO_PLAN: Plan = { milestones: [], proposed: { done_when: [], protect: [] }, replans: 0 };

export type Written = NonNullable<Job["milestones"]>[number];

/** Its racers and its number are read from the job, which no model and no edit of state can change. */
export function newMilestone({ race: _r, minimize: _m, maximize: _x, ...written }: Written, author: Author): Milestone {
  // The owner's list is kept only as a count. The job has the list, and here it would be saved again with every change
  // to the plan.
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

/** Such a plan may propose the final checks and the protection, and needs approval. */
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
  // Looking only further down the list ends the walk even in a plan that was edited into a circle.
  return found
    ? [found, ...ancestors({ ...plan, milestones: plan.milestones.slice(plan.milestones.indexOf(found) + 1) }, found)]
    : [];
}

/** Parents first, as a person reads a tree. */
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

/** The patterns as the owner reads them, each with how it protects unless that is in the plain way. */
export function describePatterns(job: Job, plan: Plan, quote = (pattern: string) => pattern): string[] {
  const { protect, freeze, hide } = patternsOf(job, plan);
  const as = (patterns: string[], how: string) => patterns.map((pattern) => quote(pattern) + how);
  return [...as(protect, ""), ...as(freeze, " (may be added to)"), ...as(hide, " (hidden)")];
}

export const trustedPatterns = (job: Job, plan: Plan): string[] => job.workspace.trust ?? plan.proposed.trust ?? [];

/** The owner's last milestone, whatever repairs the planner has put after it. If they wrote none, the plan's last. */
export const decidingMilestone = ({ milestones }: Plan): Milestone | undefined =>
  milestones.findLast(({ author, parent }) => author === "owner" && parent === undefined) ?? milestones.at(-1);

export const doneWhen = (job: Job, plan: Plan): Check[] =>
  job.done_when.length > 0 ? job.done_when : plan.proposed.done_when;

/**
 * The checks that decide the job, and who wrote them. With no `done_when` they are the deciding milestone's:
 * earlier milestones may describe stages that later ones rightly replace.
 */
export function finalChecks(job: Job, plan: Plan, last = decidingMilestone(plan)): { checks: Check[]; author: Author } {
  // The plan of a child holds only its item, whose checks decide.
  const own = last?.item ? [] : doneWhen(job, plan);
  const checks = distinct([...(own.length > 0 ? own : (last?.checks ?? [])), ...job.invariants]);
  if (own.length === 0) return { checks, author: last?.author ?? "owner" };
  return { checks, author: job.done_when.length > 0 ? "owner" : "planner" };
}

/** Equal for checks that test the same thing. Parsing puts a check's keys in one order. */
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
