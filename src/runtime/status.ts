import { readDecision, type ThreadRow } from "../db/threads.js";
import type { Services } from "../engine/run.js";
import { isProven } from "../engine/verify.js";
import type { LonghaulGraph } from "../graph/build.js";
import type { Budget } from "../job/schema.js";
import type { Settings } from "../job/settings.js";
import type { Spent } from "../ledger/budget.js";
import { readSpent } from "../ledger/spend.js";
import type { Milestone } from "../plan/plan.js";
import type { State, Status, Waiting } from "../state.js";
import { folderOf } from "../workspace/location.js";

export interface ThreadStatus {
  thread: string;
  name: string | null;
  status: Status;
  reason: string;
  goal: string;
  steps: number;
  workspace: string;
  milestones: Pick<Milestone, "id" | "title" | "status" | "attempts">[];
  /** `cost` is null if any call's price is unknown. */
  spent: { tokens: number; cost: number | null; currency: string; time_ms: number };
  budget: Budget;
  /** The size of the next prompt, and the size at which it is compacted. */
  context: { tokens: number; limit: number };
  waiting: Omit<Waiting, "plan">[];
}

/** What the thread operations work with. */
export interface Context extends Services {
  graph: LonghaulGraph;
}

/** Undefined for a thread of which nothing is known, as when another checkpointer holds its state. */
export async function loadState({ graph }: Context, row: ThreadRow): Promise<State | undefined> {
  const { values } = await graph.getState({ configurable: { thread_id: row.id } });
  if (values.job) return values;
  if (!row.job) return undefined;
  // It was cut off before its first checkpoint.
  const blank = Object.entries(graph.channels).flatMap(([key, channel]) =>
    channel.isAvailable() ? [[key, channel.get()]] : [],
  );
  return { ...Object.fromEntries(blank), job: JSON.parse(row.job) };
}

/** A thread as its state describes it. */
export function describeState(
  home: string,
  row: ThreadRow,
  state: State,
  settings: Settings,
  spent: Spent,
): ThreadStatus {
  const budget = { ...state.job.budget, ...settings.budget };
  const cost = spent.unpriced ? null : spent.cost;
  return {
    thread: row.id,
    name: row.name,
    status: state.status,
    reason: state.reason,
    goal: state.job.goal,
    steps: spent.steps,
    workspace: folderOf(state.job, home, row.id),
    milestones: state.plan.milestones.map(({ id, title, status, attempts }) => ({ id, title, status, attempts })),
    spent: { tokens: spent.tokens, cost, currency: budget.currency, time_ms: Math.round(spent.timeMs) },
    budget,
    context: { tokens: state.window.tokens, limit: state.window.limit },
    waiting: state.waiting.map(({ plan: _plan, ...entry }) => entry),
  };
}

/** A thread as it really is. State cannot know that its owner died, that a person has decided, or that it was edited. */
export async function readStatus(context: Context, row: ThreadRow, state: State): Promise<ThreadStatus> {
  const { query } = context.db;
  const described = describeState(context.home, row, state, JSON.parse(row.settings), await readSpent(query, row.id));
  const instead = (status: Status, reason: string) => ({ ...described, status, reason, waiting: [] });
  const [waiting] = state.waiting;

  if (state.status === "complete" && (await isProven(query, row.id, state))) return described;
  if (row.live) return instead("running", "");
  if (state.status === "complete")
    return instead("paused", "Its state says that it is done, but no checks bear that out.");
  if (!waiting) return instead("paused", "The process that ran it ended without a word.");
  if (await readDecision(query, row.id, waiting.id))
    return instead("paused", `The decision on ${waiting.id} is recorded.`);
  return described;
}
