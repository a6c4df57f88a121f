import { clip } from "../base/text.js";
import type { Branch } from "../db/branches.js";
import type { Query } from "../db/database.js";
import type { Logged } from "../db/entries.js";
import { readAttempts } from "../db/log.js";
import { MAX_FIELD_CHARS, type WordedEvent } from "../events/events.js";
import { isOpinion } from "../job/check-kinds.js";
import type { Check } from "../job/checks.js";
import { LIMITS } from "../job/limits.js";
import { describeItems } from "../plan/items.js";
import type { ListedMilestone, Milestone } from "../plan/milestone.js";
import { isListed } from "../plan/milestone.js";
import { currentMilestone, decidingMilestone, describeCheck, distinct, doneWhen, finalChecks } from "../plan/plan.js";
import type { State } from "../state.js";

/* How each check last fared on the present branch. The report and the page both show this. */

export interface CheckStanding {
  check: string;
  result: "passed" | "failed" | "not run";
  evidence: string;
}

export interface Attempts {
  checks: CheckStanding[];
  /** The failures, setbacks and opinions on the way there, newest first. */
  earlier: Logged<WordedEvent>[];
}

const MAX_EARLIER = 60;

/** @param milestone Without one, the job's final checks. */
export async function readStanding(
  query: Query,
  branch: Branch,
  state: State,
  milestone?: Milestone,
): Promise<Attempts> {
  const { job, plan } = state;
  const checks = milestone ? distinct([...milestone.checks, ...job.invariants]) : finalChecks(job, plan).checks;
  const isVerified = milestone ? milestone.status === "done" : state.status === "complete";
  const source = milestone ?? (doneWhen(job, plan).length === 0 ? decidingMilestone(plan) : undefined);
  // An item's checks are logged under the item, with its name filled in.
  const logged = isListed(milestone) ? plan.milestones.findLast(({ parent }) => parent === milestone.id) : milestone;
  const events = await readAttempts(query, branch, logged?.id ?? "", 2 * LIMITS.checks + MAX_EARLIER);
  const latest = (check: Check) => latestOf(check, events);
  // A final check may also be a check of the open milestone, and have failed there.
  const open = milestone ? undefined : currentMilestone(plan);
  const ofOpen = open ? await readAttempts(query, branch, open.id, 2 * LIMITS.checks) : [];

  const standingOf = (check: Check): Omit<CheckStanding, "check"> => {
    if (isListed(source) && (milestone || source.checks.includes(check)))
      return { result: resultOfItems(source, isVerified), evidence: describeItems(source.items) };
    const inOpen = latestOf(check, ofOpen);
    const event = latest(check) ?? (inOpen?.kind === "check_failed" ? inOpen : undefined);
    if (event?.kind === "check_passed") return { result: "passed", evidence: event.detail ?? "" };
    // Before schema 8, a person's yes, and an opinion that was carried over, left no result.
    if (isVerified && isOpinion(check)) return { result: "passed", evidence: "" };
    return { result: event ? "failed" : "not run", evidence: event?.detail ?? "" };
  };
  const shown = new Set(checks.map(latest));
  return {
    checks: checks.map((check) => ({ check: describeCheck(check), ...standingOf(check) })),
    earlier: events.filter((event) => !shown.has(event) && event.kind !== "check_passed").slice(0, MAX_EARLIER),
  };
}

function latestOf(check: Check, events: Logged<WordedEvent>[]): Logged<WordedEvent> | undefined {
  const described = clip(describeCheck(check), MAX_FIELD_CHARS);
  return events.find(({ kind, text }) => (kind === "check_passed" || kind === "check_failed") && text === described);
}

function resultOfItems({ items }: ListedMilestone, isVerified: boolean): CheckStanding["result"] {
  if (isVerified) return "passed";
  return items.failed.count ? "failed" : "not run";
}
