import { oneLine } from "../base/text.js";
import type { Check, Job } from "../job/schema.js";

export type Author = "owner" | "planner";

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
  /** Attempts begun, across replans. */
  attempts: number;
  /** The executor's own words on finishing. */
  summary?: string;
}

export interface Plan {
  milestones: Milestone[];
  /** The planner's proposals, where the owner gave none. Set by the first plan and never changed. */
  proposed: { done_when: Check[]; protect: string[] };
  replans: number;
}

export const NO_PLAN: Plan = { milestones: [], proposed: { done_when: [], protect: [] }, replans: 0 };

type Written = NonNullable<Job["milestones"]>[number];

export function newMilestone(written: Written, author: Author): Milestone {
  return { ...written, title: oneLine(written.title ?? written.id, 500), author, status: "pending", attempts: 0 };
}

export const currentMilestone = (plan: Plan): Milestone | undefined =>
  plan.milestones.find((milestone) => milestone.status !== "done");

export function updateMilestone(plan: Plan, id: string, change: Partial<Milestone>): Plan {
  return { ...plan, milestones: plan.milestones.map((each) => (each.id === id ? { ...each, ...change } : each)) };
}

export const protectedPatterns = (job: Job, plan: Plan): string[] => job.workspace.protect ?? plan.proposed.protect;

export const doneWhen = (job: Job, plan: Plan): Check[] =>
  job.done_when.length > 0 ? job.done_when : plan.proposed.done_when;

/**
 * The checks that decide the job, and who wrote them. With no `done_when` they are the last milestone's:
 * earlier milestones may describe stages that later ones rightly replace.
 */
export function finalChecks(job: Job, plan: Plan): { checks: Check[]; author: Author } {
  const last = plan.milestones.at(-1);
  const own = doneWhen(job, plan);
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

export function describeCheck(check: Check): string {
  if (check.use !== undefined) return `${check.use} ${oneLine(JSON.stringify(check.with ?? {}), 2000)}`;
  if (check.run !== undefined) {
    return `run \`${check.run}\`${check.matches === undefined ? "" : `, output matching /${check.matches}/`}`;
  }
  return [
    `file \`${check.file}\``,
    check.contains !== undefined && `containing ${JSON.stringify(check.contains)}`,
    check.min_words !== undefined && `at least ${check.min_words} words`,
    check.json_schema && `fitting the JSON Schema ${oneLine(JSON.stringify(check.json_schema), 2000)}`,
  ]
    .filter(Boolean)
    .join(", ");
}
