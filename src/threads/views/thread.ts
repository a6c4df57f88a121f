import { readBranch } from "../../db/branches.js";
import { listByNeed } from "../../db/threads.js";
import { secondsSinceProgress } from "../../db/transcript.js";
import { durationMs } from "../../job/units.js";
import { comparePlans, type MilestoneChange } from "../../plan/compare.js";
import { describeItems } from "../../plan/items.js";
import {
  ancestors,
  describeCheck,
  describeExpansion,
  describePatterns,
  doneWhen,
  findMilestone,
  inReadingOrder,
  type Milestone,
  trustedPatterns,
} from "../../plan/plan.js";
import { type Attempts, readStanding } from "../../status/checks.js";
import type { ThreadStatus } from "../../status/describe.js";
import { loadThread, type Reader, readStatus, type Thread } from "../../status/read.js";

/* What the page shows of threads. Nothing here grows with a thread's steps. */

export interface Summary extends ThreadStatus {
  /** Seconds since a milestone was last verified or, before the first, since the thread was made. */
  seconds_since_progress: number;
}

export interface PlanNode extends Pick<Milestone, "id" | "title" | "status" | "attempts" | "summary"> {
  depth: number;
  items?: string;
}

export interface Overview extends Summary {
  time_budget_ms: number;
  plan: PlanNode[];
  steering: string[];
  /** The plan that waits for approval, against the one in force. */
  proposal?: {
    milestones: MilestoneChange[];
    done_when: string[];
    protect: string[];
    trust: string[];
    warnings: string[];
  };
}

async function summarize(services: Reader, thread: Thread): Promise<Summary> {
  const seconds_since_progress = await secondsSinceProgress(services.db.query, thread.row.id);
  return { ...(await readStatus(services, thread)), seconds_since_progress };
}

/** A page of threads, with those that need a person first. */
export async function listSummaries(services: Reader, limit: number, offset: number): Promise<Summary[]> {
  const summaries: Summary[] = [];
  for (const row of await listByNeed(services.db.query, limit, offset)) {
    const thread = await loadThread(services, row);
    if (thread) summaries.push(await summarize(services, thread));
  }
  return summaries;
}

/** @param milestone Empty for the job's final checks. */
export async function attemptsAt(services: Reader, thread: Thread, milestone: string): Promise<Attempts> {
  const { query } = services.db;
  const found = findMilestone(thread.state.plan, milestone);
  if (milestone && !found) return { checks: [], earlier: [] };
  const { status } = await readStatus(services, thread);
  return readStanding(query, await readBranch(query, thread.row.id), { ...thread.state, status }, found);
}

export async function overviewOf(services: Reader, thread: Thread): Promise<Overview> {
  const { job, plan, steering, waiting } = thread.state;
  const summary = await summarize(services, thread);
  const proposed = waiting[0]?.plan;
  return {
    ...summary,
    time_budget_ms: durationMs(summary.budget.time),
    plan: inReadingOrder(plan).map((milestone) => ({
      id: milestone.id,
      title: milestone.title + describeExpansion(milestone),
      status: milestone.status,
      attempts: milestone.attempts,
      summary: milestone.summary,
      depth: ancestors(plan, milestone).length,
      items: milestone.items && describeItems(milestone.items),
    })),
    steering,
    proposal: proposed && {
      milestones: comparePlans(job, plan, proposed),
      done_when: doneWhen(job, proposed).map(describeCheck),
      protect: describePatterns(job, proposed),
      trust: trustedPatterns(job, proposed),
      warnings: waiting[0]?.warnings ?? [],
    },
  };
}
