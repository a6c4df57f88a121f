import type { Resumption } from "../base/errors.js";
import type { Grant } from "../job/settings.js";
import type { Plan } from "../plan/plan.js";

/** Something that only a person, or the clock, can move on. It is also the value of the graph's interrupt. */
export type Waiting = Need & {
  /** Never used twice in a thread. A decision must name it. */
  id: string;
  /** If it is a child that waits: its thread, and its item or items. */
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
  /** What approving puts into effect. */
  plan: Plan;
  /** Of patterns that protect nothing. The text has them too. */
  warnings?: string[];
}

interface MilestoneApproval {
  kind: "milestone";
  milestone: string;
  /** Approving makes it verified. Without this, it is verified already. */
  unverified?: boolean;
}

/** A `human` check, or a change to a check that the model stands by. People decide on it as on a milestone, so it has that kind. */
interface HumanCheck {
  kind: "milestone";
  /** The key of the opinion that approving records. */
  opinion: string;
  /** The check's question, on one line. */
  question: string;
  /** For a change to a check: that change. */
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
  /** Set if the owner has rejected this very call before: the reason that they gave, which may be empty. */
  rejected?: string;
  /** On a batch's first call of each tool: the JSON Schema that an edit must fit. */
  schema?: Record<string, unknown>;
  /** On the first of a batch: the batch's calls that will not be made, and why. */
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

/** The owner has checked out another branch than the work began on. Approving lets it land there too. */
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

/** A request to stop for a person, returned by code that cannot change state. Only actions come several at a time. */
export interface PersonNeeded {
  reason: string;
  needs: Need[];
}

/**
 * The entries that can be decided now. After a rewind, what waited at that point stays behind the pause until a resume.
 */
export const answerable = (waiting: Waiting[]): Waiting[] =>
  waiting[0]?.kind === "stopped" ? waiting.slice(0, 1) : waiting;

export type WaitingOf<Kind extends Waiting["kind"]> = Extract<Waiting, { kind: Kind }>;

export const ofKind = <Kind extends Waiting["kind"]>(waiting: Waiting[], kind: Kind): WaitingOf<Kind>[] =>
  waiting.filter((entry): entry is WaitingOf<Kind> => entry.kind === kind);

/** The stop that a thread is in, if that is what it waits on first. */
export const stopIn = ([first]: Waiting[] = []): WaitingOf<"stopped"> | undefined =>
  first?.kind === "stopped" ? first : undefined;

export const isDoubtAboutUndo = (entry: Waiting | undefined): boolean =>
  entry?.kind === "in_doubt" && entry.undo === true;

/** A decision with `except` is on the whole batch. */
export const covers = (decision: { id: string; except?: string[] }, { id }: Waiting): boolean =>
  decision.except !== undefined || decision.id === id;

export const undecided = (waiting: Waiting[], decisions: { id: string; except?: string[] }[]): Waiting[] =>
  waiting.filter((entry) => !decisions.some((decision) => covers(decision, entry)));
