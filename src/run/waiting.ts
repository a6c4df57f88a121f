import type { Resumption } from "../base/errors.js";
import type { Grant } from "../job/settings.js";
import type { Plan } from "../plan/plan.js";

/** Something for which a thread needs a person or must wait until a time. It is also the graph's interrupt value. */
export type Waiting = Need & {
  /** Unique within the thread. A decision must name this id. */
  id: string;
  /** Set if a child is the one waiting: the child's thread, and its item or items. */
  thread?: string;
  item?: string;
};

/** What a thread waits for, before it has been given an id. */
export type Need = (
  | PlanApproval
  | MilestoneApproval
  | HumanCheck
  | ActionApproval
  | Doubt
  | OtherBranch
  | Access
  | DisputedCheck
  | Question
  | Stuck
  | Stopped
) & {
  /** All that a person needs in order to decide. */
  text: string;
};

interface PlanApproval {
  kind: "plan";
  /** The plan that takes effect on approval. */
  plan: Plan;
  /** Warnings about patterns that protect nothing. `text` includes them too. */
  warnings?: string[];
}

interface MilestoneApproval {
  kind: "milestone";
  milestone: string;
  /** If set, approval makes the milestone verified. Otherwise the milestone is verified already. */
  unverified?: boolean;
}

/**
 * A `human` check, or a change to a check that the model insists on. Its kind is "milestone" because people decide it
 * in the same way.
 */
interface HumanCheck {
  kind: "milestone";
  /** The key of the opinion that approving records. */
  opinion: string;
  /** The check's question, on one line. */
  question: string;
  /** The diff, if the question is about a change to a check. */
  patch?: string;
}

export interface ActionApproval {
  kind: "action";
  /** The call, exactly as it will be made. */
  tool: string;
  args: Record<string, unknown>;
  /** The call's index among the reply's calls. */
  index: number;
  warning?: string;
  /** The owner's reason, which may be empty, if they have rejected the same call before. */
  rejected?: string;
  /** On a batch's first call of each tool: the JSON Schema that an edit must fit. */
  schema?: Record<string, unknown>;
  /** On a batch's first call: the batch's calls that will not be made, and why. */
  skipped?: string[];
}

interface Doubt {
  kind: "in_doubt";
  tool: string;
  args: Record<string, unknown>;
  /** The action's row in the ledger. */
  effect: string;
  /** The doubt is about the action's undo, and not about the action. */
  undo?: boolean;
}

/** The owner has switched away from the branch on which the work began. Approval lets the work land there too. */
interface OtherBranch {
  kind: "branch";
  branch: string;
}

/** The model's `request_access`. */
type Access = { kind: "access" } & Grant;

/** Approving drops this check of the planner's. */
interface DisputedCheck {
  kind: "dispute";
  check: string;
  key: string;
}

interface Question {
  kind: "question";
}

interface Stuck {
  kind: "stuck";
}

interface Stopped extends Resumption {
  kind: "stopped";
}

/** A request to stop for a person, from code that cannot change the state. Only actions have several needs at once. */
export interface PersonNeeded {
  reason: string;
  needs: Need[];
}

/** The entries that can be decided now. After a rewind, the older entries stay behind the pause until a resume. */
export const answerable = (waiting: Waiting[]): Waiting[] =>
  waiting[0]?.kind === "stopped" ? waiting.slice(0, 1) : waiting;

export type WaitingOf<Kind extends Waiting["kind"]> = Extract<Waiting, { kind: Kind }>;

export const ofKind = <Kind extends Waiting["kind"]>(waiting: Waiting[], kind: Kind): WaitingOf<Kind>[] =>
  waiting.filter((entry): entry is WaitingOf<Kind> => entry.kind === kind);

/** Returns the thread's stop, if the first thing that the thread waits for is a stop. */
export const stopIn = ([first]: Waiting[] = []): WaitingOf<"stopped"> | undefined =>
  first?.kind === "stopped" ? first : undefined;

export const isDoubtAboutUndo = (entry: Waiting | undefined): boolean =>
  entry?.kind === "in_doubt" && entry.undo === true;

/** A decision with `except` applies to the whole batch. */
export const covers = (decision: { id: string; except?: string[] }, { id }: Waiting): boolean =>
  decision.except !== undefined || decision.id === id;

export const undecided = (waiting: Waiting[], decisions: { id: string; except?: string[] }[]): Waiting[] =>
  waiting.filter((entry) => !decisions.some((decision) => covers(decision, entry)));
