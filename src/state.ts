import type { BaseMessage } from "@langchain/core/messages";
import { Annotation, type BaseChannel, type Messages, messagesStateReducer } from "@langchain/langgraph";
import type { StopStatus } from "./base/errors.js";
import { type Knowledge, NO_KNOWLEDGE } from "./context/knowledge.js";
import type { PlanningReason } from "./context/prompts/planner.js";
import type { UndoScope } from "./db/effects.js";
import type { Span } from "./db/transcript.js";
import type { Job, JobInput } from "./job/schema.js";
import { NO_PLAN, type Plan } from "./plan/plan.js";
import { NO_REPEATS, type Repeats } from "./plan/repeats.js";

/** Raise this, and migrate older states where they are read, whenever a channel changes its meaning. */
export const STATE_VERSION = 1;

export type Status = "running" | "complete" | "needs_human" | StopStatus;

/** Something that only a person can move on. It is also the value of the graph's interrupt. */
export interface Waiting {
  /** Never used twice in a thread. A decision must name it. */
  id: string;
  kind: "plan" | "milestone" | "action" | "question" | "in_doubt" | "stuck" | "stopped";
  /** All that a person needs in order to decide. */
  text: string;
  /** For `plan`: what approving puts into effect. */
  plan?: Plan;
  /** For `milestone`: its id. */
  milestone?: string;
  /** For `milestone`, when it is a `human` check that asks: the opinion that approving records. */
  opinion?: string;
  /** For a halted thread: a `--budget` value that would let it go on. */
  raise?: string;
  /** For a sleeping thread. */
  wake_at?: string;
  /** For `action` and `in_doubt`: the call, exactly as it will be made or was. */
  tool?: string;
  args?: Record<string, unknown>;
  /** For `action`: its place among the reply's calls. */
  index?: number;
  /** For the first `action` of a batch: the batch's calls that will not be made, and why. */
  skipped?: string[];
  /** For `in_doubt`: its row in the ledger. */
  effect?: string;
  /** For `in_doubt`: it is the undoing of the action that is in doubt. */
  undo?: boolean;
}

/** A person's word on one call of the current reply. */
export interface Approval {
  approved: boolean;
  /** Replaces the call's arguments. */
  args?: Record<string, unknown>;
  text?: string;
}

/** What this branch knows of the effect ledger. */
export interface Effects {
  /** The newest change to the ledger that it has taken account of. Later ones happened on another branch. */
  seen: number;
  /** Unkeyed irreversible tools that another branch used. A new call may be the same one reworded, so it is asked. */
  suspect: string[];
  /** Asks for the compensator, and says what it is to undo. */
  undo?: UndoScope;
}

/** The branch that a thread working on a copy builds in the user's repository. */
export interface Delivery {
  branch: string;
  /** Its last commit, at first the one that the copy was made from. */
  tip: string | null;
  /** The snapshot that `tip` stands for. */
  snapshot: string;
}

/** The live turns: a stretch of the transcript table. */
export interface Window extends Span {
  /** The size of the next prompt: the provider's last count, plus an estimate of what came after. */
  tokens: number;
  /** Zero until a model has been called on this window. */
  limit: number;
  /** Asks for a compaction. `milestone` names the one just verified, all of whose turns are folded. */
  fold?: "full" | { milestone: string };
  /** Digests of the owner's notes that came during these turns. They join the opening at the next compaction. */
  steered?: string[];
}

/** The executor's latest reply, and how far its calls have got. */
export interface Turn {
  /** Steps taken in this attempt. */
  steps: number;
  /** The reply's entry, for as long as the `tools` node has work to do on it. */
  reply?: number;
  preview?: string;
  /** The thread's step count at this reply. */
  step?: number;
  /** The name of the checkpoint that this value first appears in, such as "step:12". */
  point?: string;
  /** By the call's place in the reply. */
  verdicts?: Record<number, Approval>;
  cursor?: number;
  cutOff?: boolean;
  /** One of the calls so far has failed. */
  failed?: boolean;
  /** One of the calls so far was no repeat. */
  fresh?: boolean;
  /** The answer to the `ask_human` or `delegate` call at the cursor. */
  answer?: string;
  /** The summary from `finish_milestone`. */
  claim?: string;
  /** Why a person said no to a `human` check. */
  objection?: string;
}

/** A question that a sub-agent is working on, in a conversation of its own. */
export interface Delegation {
  question: string;
  window: Window;
  replies: number;
}

/** Snapshots of the workspace. */
export interface Files {
  snapshot: string;
  /** The files before the model's work, with people's edits. Protected files are compared with it. */
  baseline: string;
  /** The files after the last verified milestone, with people's edits. A replan starts from it. */
  verified: string;
}

const MAX_MESSAGES = 40;

const latest = <T>(initial: T) => Annotation<T>({ reducer: (_, next) => next, default: () => initial });

/** Everything here is bounded. What grows with the steps is in tables: see db/transcript.ts and ledger/. */
export const StateAnnotation = Annotation.Root({
  /** Zero until the thread has started. */
  version: latest(0),
  /** Fixed by the first input. Later input never replaces it. */
  job: Annotation<Job>({ reducer: (first) => first }),
  status: latest<Status>("running"),
  reason: latest(""),
  waiting: latest<Waiting[]>([]),
  /** The owner's hints, answers and objections, which every prompt repeats word for word. */
  steering: latest<string[]>([]),
  plan: latest(NO_PLAN),
  /** Set while the planner has the floor. */
  planning: latest<(PlanningReason & { turns: number; refusals: number }) | null>({
    why: "first",
    turns: 0,
    refusals: 0,
  }),
  /** Failed attempts at this milestone since it was planned, or since a person last helped. */
  setbacks: latest(0),
  knowledge: latest<Knowledge>(NO_KNOWLEDGE),
  window: latest<Window>({ head: null, length: 0, tokens: 0, limit: 0 }),
  turn: latest<Turn>({ steps: 0 }),
  delegation: latest<Delegation | null>(null),
  repeats: latest<Repeats>(NO_REPEATS),
  files: latest<Files | null>(null),
  effects: latest<Effects>({ seen: 0, suspect: [] }),
  delivery: latest<Delivery | null>(null),
  /** The conversation with the person, not with the model: the goal, questions, answers and reports. */
  messages: Annotation<BaseMessage[], Messages>({
    reducer: (old, added) => {
      const all = messagesStateReducer(old, added);
      return all.length > MAX_MESSAGES ? all.toSpliced(1, all.length - MAX_MESSAGES) : all;
    },
    default: () => [],
  }),
  /** The id of the last message from the person that has been acted on. */
  heard: latest<string | null>(null),
});

/** One of the three is enough. graph/input.ts turns it into a parsed job before anything is saved. */
export const InputAnnotation = Annotation.Root({
  job: StateAnnotation.spec.job as BaseChannel<Job, JobInput>,
  goal: Annotation<string>,
  messages: StateAnnotation.spec.messages,
});

export type State = typeof StateAnnotation.State;
/** What a node returns. `messages` are added, and every other channel is replaced. */
export type Update = Partial<State>;
