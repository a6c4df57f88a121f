import { newNotes } from "../../context/steering.js";
import { forkedFrom, readBranch } from "../../db/branches.js";
import { listPoints } from "../../db/checkpoints.js";
import { type Hold, readInbox } from "../../db/inbox.js";
import { readSome } from "../../db/log.js";
import { inheritedSpend } from "../../db/spend.js";
import { listByNeed, listFollowUps } from "../../db/threads.js";
import { secondsSinceProgress } from "../../db/transcript.js";
import { agentOf, nameOfAgent, withExecutor } from "../../job/executors.js";
import { durationMs } from "../../job/units.js";
import { itemsAssigned } from "../../plan/children.js";
import {
  type ComparedLine,
  compareLines,
  comparePlans,
  formerOrder,
  type MilestoneChange,
} from "../../plan/compare.js";
import { describeItems, nameItems } from "../../plan/items.js";
import { describeExpansion, isListed, type Milestone } from "../../plan/milestone.js";
import {
  ancestors,
  describeCheck,
  describePatterns,
  doneWhen,
  findMilestone,
  inReadingOrder,
  type Plan,
  trustedPatterns,
} from "../../plan/plan.js";
import type { State } from "../../state.js";
import { readBatches, type UnsentAction } from "../../status/actions.js";
import { type Attempts, readStanding } from "../../status/checks.js";
import type { ThreadStatus } from "../../status/describe.js";
import { loadThread, type Reader, readStatus, type Thread } from "../../status/read.js";
import type { SnapshotPair } from "./changes.js";

/* Threads as the page shows them. No view here grows with a thread's number of steps. */

const MOST_TURNS = 20;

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
  /** The owner's notes and hold that no run has picked up yet. */
  pending: { notes: string[]; hold: Hold | null };
  actions: UnsentAction[];
  /** The snapshots before and after the work so far. */
  work?: SnapshotPair;
  /** The latest point of the present branch, such as "step:12". */
  head?: string;
  /** The items that a child thread works on. */
  item?: string;
  /** The agent that does the work, such as "claude". Without one, Longhaul calls the model itself. */
  agent?: string;
  followUps: string[];
  /** The outcomes of the latest races and escalations to stronger models, oldest first. */
  turns: { id: number; text: string; thread?: string }[];
  /** Whether the checks pass with a change to them that the owner has accepted. */
  hasChangedCheck: boolean;
  /** The owner's folder, if the job has one. */
  origin?: string;
  /** A fork's parent, and the part of the fork's spend that it inherited. */
  fork?: { parent: string; inherited: { steps: number; tokens: number; cost: number } | undefined };
  /** The plan that awaits approval, compared with the last rejected plan or else with the plan in force. */
  proposal?: {
    milestones: MilestoneChange[];
    /** Empty unless the milestones have a new order. */
    formerOrder: string[];
    against: "nothing" | "sent back" | "in force";
    done_when: ComparedLine[];
    protect: ComparedLine[];
    trust: ComparedLine[];
    warnings: string[];
  };
}

async function summarize(services: Reader, thread: Thread): Promise<Summary> {
  const seconds_since_progress = await secondsSinceProgress(services.db.query, thread.row.id);
  return { ...(await readStatus(services, thread)), seconds_since_progress };
}

/** A page of threads, with those that need a person first. */
export async function listSummaries(
  services: Reader,
  limit: number,
  offset: number,
  search?: string,
): Promise<Summary[]> {
  const summaries: Summary[] = [];
  for (const row of await listByNeed(services.db.query, limit, offset, search)) {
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
  const { query } = services.db;
  const { row, state } = thread;
  const { job, plan, steering, files } = state;
  const inbox = await readInbox(query, row.id);
  const parent = await forkedFrom(query, row.id);
  const summary = await summarize(services, thread);
  const present = await readBranch(query, row.id);
  const assigned = itemsAssigned(state.assignment);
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
      items: isListed(milestone) ? describeItems(milestone.items) : undefined,
    })),
    steering,
    pending: {
      notes: newNotes(steering, inbox),
      hold: inbox.hold,
    },
    actions: (await readBatches(services, thread)).flatMap(({ actions }) => actions),
    work: files ? { from: state.assignment?.base ?? files.baseline, to: files.snapshot } : undefined,
    head: (await listPoints(query, present, 1))[0]?.point,
    turns: (await readSome(query, present, "turn", MOST_TURNS)).events.map(({ id, text, fields }) => ({
      ...{ id, text },
      thread: fields?.type === "racer_ended" ? fields.thread : undefined,
    })),
    item: assigned && nameItems(assigned.items),
    agent: agentAtWork(state),
    followUps: await listFollowUps(query, row),
    hasChangedCheck: (state.checking.audit?.checks ?? []).some(
      ({ control, originals }) => control === "approved" || originals === "approved",
    ),
    origin: job.workspace.path,
    fork: parent === undefined ? undefined : { parent, inherited: await inheritedSpend(query, row.id) },
    proposal: proposalIn(state),
  };
}

/** While a race is on, each racer has its own. */
function agentAtWork({ job, plan, children }: State): string | undefined {
  if (children.open.some(({ racer }) => racer?.model)) return undefined;
  const { escalations = 0 } = inReadingOrder(plan).findLast(({ status }) => status !== "pending") ?? {};
  const agent = agentOf(withExecutor(job, job.models.escalate?.[escalations - 1]));
  return agent && nameOfAgent(agent);
}

function proposalIn({ job, plan, planning, waiting: [first] }: State): Overview["proposal"] {
  if (first?.kind !== "plan") return undefined;
  const proposed = first.plan;
  const before = planning?.sentBack ?? plan;
  const compared = (linesOf: (of: Plan) => string[]) => compareLines(linesOf(before), linesOf(proposed));
  const inForce = plan.milestones.length > 0 ? "in force" : "nothing";
  return {
    against: planning?.sentBack ? "sent back" : inForce,
    milestones: comparePlans(job, before, proposed),
    formerOrder: formerOrder(before, proposed),
    done_when: compared((of) => doneWhen(job, of).map(describeCheck)),
    protect: compared((of) => describePatterns(job, of)),
    trust: compared((of) => trustedPatterns(job, of)),
    warnings: first.warnings ?? [],
  };
}
