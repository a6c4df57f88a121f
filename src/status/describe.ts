import type { Resumption } from "../base/errors.js";
import type { TestSummary } from "../check-results/test-results.js";
import { folderOf, itemCopiesOf, landsIn } from "../checkout/location.js";
import type { Reserved, Spent } from "../db/spend.js";
import type { ThreadRow } from "../db/threads.js";
import type { Budget } from "../job/schema.js";
import { budgetOf, type Outage, type Settings } from "../job/settings.js";
import { timeLeftMs } from "../plan/items.js";
import { type Items, isGroup, isListed, type Milestone } from "../plan/milestone.js";
import { inReadingOrder } from "../plan/plan.js";
import type { Score } from "../plan/score.js";
import type { ChildStatus } from "../run/child-runs.js";
import type { ActionApproval } from "../run/waiting.js";
import { answerable, stopIn, type Waiting } from "../run/waiting.js";
import type { State } from "../state.js";
import type { Status } from "../state-types.js";
import type { ImprovementStatus } from "./improvements.js";
import { describeImprovements } from "./improvements.js";

export interface ThreadStatus {
  thread: string;
  name: string | null;
  status: Status;
  reason: string;
  goal: string;
  /** Once it is complete: the model's closing words, which nothing has checked. */
  summary?: string;
  /** The thread that this one follows up. */
  follows?: string;
  /** For a child: the thread whose item it works on. */
  parent?: string;
  /** The threads that work on the items of a `parallel` milestone, or race, until their work is taken in. */
  children?: ChildStatus[];
  steps: number;
  /** Where the work ends up. */
  workspace: string;
  /** Where the thread's files can be looked at as they are now. A finished thread's checkout is deleted. */
  checkout?: string;
  /** With `isolation: copy`. */
  branch?: string;
  /** The issue on GitHub that it works on. */
  issue?: number;
  /** Its address, in the result of a command that has opened or followed it. */
  pull_request?: string;
  /** Set while the thread sleeps. */
  wake_at?: string;
  /** Set while the thread runs and waits for a provider that is failing. */
  outage?: Outage;
  dry_run?: boolean;
  /** The thread is paused because the process that ran it died. */
  crashed?: boolean;
  /** Parents come before their children. The children of a finished milestone are no longer listed. */
  milestones: (Pick<Milestone, "id" | "title" | "status" | "attempts" | "parent"> & {
    /** `time_left_ms` is an estimate, while a `parallel` milestone is at work. */
    items?: { total: number; done: number; failed: number; time_left_ms?: number };
  })[];
  /** `cost` is null if any call's price is unknown. `cached_tokens` of the `input_tokens` came from a cache. */
  spent: {
    tokens: number;
    input_tokens: number;
    cached_tokens: number;
    cost: number | null;
    currency: string;
    time_ms: number;
  };
  /** Set aside for the call in flight, and not yet part of `spent`. */
  reserved?: Reserved;
  budget: Budget;
  /** The size of the next prompt, and the size at which it is compacted. */
  context: { tokens: number; limit: number };
  waiting: WaitingStatus[];
  /** The latest results of each check that has a `junit` report. */
  tests?: TestSummary[];
  /** How far the best failed attempt at the current milestone has got. */
  best?: Score;
  improvements?: ImprovementStatus[];
}

/** What a thread waits for, as people and scripts read it. `kind` says which of the other fields it may have. */
export interface WaitingStatus
  extends Pick<Waiting, "id" | "kind" | "text" | "thread" | "item">,
    Omit<Resumption, "final" | "childStops">,
    Partial<Pick<ActionApproval, "tool" | "args" | "warning" | "rejected" | "skipped">> {
  warnings?: string[];
  milestone?: string;
  opinion?: string;
  patch?: string;
  undo?: boolean;
  branch?: string;
  host?: string;
  path?: string;
  file?: string;
  check?: string;
}

const ONLY_FOR_LONGHAUL = ["plan", "index", "effect", "question", "unverified", "schema", "final", "childStops", "key"];

/** A thread as its state describes it. */
export function describeState(
  home: string,
  row: Pick<ThreadRow, "id" | "name" | "parent">,
  state: State,
  settings: Settings,
  spent: Spent,
  reserved?: Reserved,
): ThreadStatus {
  const summary = state.status === "complete" && closingWordsOf(state);
  const budget = budgetOf(state.job, settings);
  const cost = spent.unpriced ? null : spent.cost;
  const checkout = row.parent ? itemCopiesOf(home, row.parent) : folderOf(state.job, home, row.id);
  const hasEnded = state.status === "complete" || state.status === "cancelled";
  const improvements = describeImprovements(state);
  const wake_at = stopIn(state.waiting)?.wake_at;
  return {
    thread: row.id,
    name: row.name,
    status: state.status,
    reason: state.reason,
    goal: state.job.goal,
    ...(summary && { summary }),
    ...(settings.follows && { follows: settings.follows.thread }),
    steps: spent.steps,
    ...(row.parent && { parent: row.parent }),
    workspace: row.parent ? checkout : (landsIn(state.job) ?? checkout),
    ...(!(hasEnded && landsIn(state.job)) && { checkout }),
    ...(state.delivery && { branch: state.delivery.branch }),
    ...(settings.forge?.issue && { issue: settings.forge.issue.number }),
    ...(wake_at && { wake_at }),
    ...(settings.dryRun && { dry_run: true }),
    milestones: inReadingOrder(state.plan).map((milestone) => {
      const { id, title, status, attempts, parent } = milestone;
      return {
        ...{ id, title, status, attempts },
        ...(parent !== undefined && { parent }),
        ...(isListed(milestone) && { items: describeProgress(milestone.items, spent) }),
      };
    }),
    spent: {
      tokens: spent.tokens,
      input_tokens: spent.inputTokens,
      cached_tokens: spent.cachedTokens,
      cost,
      currency: budget.currency,
      time_ms: Math.round(spent.timeMs),
    },
    ...(reserved && reserved.tokens > 0 && { reserved }),
    ...(state.checking.tests.length > 0 && { tests: state.checking.tests }),
    ...(state.best && { best: state.best.score }),
    ...(improvements.length > 0 && { improvements }),
    budget,
    context: { tokens: state.window.tokens, limit: state.window.limit },
    waiting: answerable(state.waiting).map(forTheOwner),
  };
}

function describeProgress(items: Items, { timeMs }: Spent) {
  const time_left_ms = timeLeftMs(items, timeMs);
  return { total: items.total, done: items.done, failed: items.failed.count, ...(time_left_ms && { time_left_ms }) };
}

function forTheOwner({ id, kind, text, ...rest }: Waiting): WaitingStatus {
  return {
    id,
    kind,
    text,
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => !ONLY_FOR_LONGHAUL.includes(key))),
  };
}

/** Before schema 8, only the milestone kept them, and in one line. */
function closingWordsOf({ closingWords, plan }: State): string | undefined {
  const last = plan.milestones.at(-1);
  return closingWords || (last && !isGroup(last) ? last.summary : undefined);
}
