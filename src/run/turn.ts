/** Where the executor's attempt at a milestone stands. */
export type Turn = Working | Calling | Verifying;

interface Attempt {
  /** Steps taken in this attempt. */
  steps: number;
  /** The latest reply, in a line. */
  preview?: string;
  /** The name of the checkpoint that this value first appears in, such as "step:12". */
  point?: string;
}

/** The executor replies next. */
interface Working extends Attempt {
  phase: "working";
}

/** The calls of the executor's reply are being run. */
export interface Calling extends Attempt {
  phase: "calling";
  /** The reply's entry in the transcript. */
  reply: number;
  /** The thread's step count at this reply. */
  step: number;
  /** The next call to run. */
  cursor: number;
  cutOff?: boolean;
  /** The owner's decisions on actions, by the call's index in the reply. */
  verdicts?: Record<number, Approval>;
  /** One of the calls so far has failed. */
  failed?: boolean;
  /** At least one of the calls so far did not repeat an earlier call. */
  fresh?: boolean;
  /** The answer to the `ask_human`, `request_access` or `delegate` call at the cursor. */
  answer?: string;
  /** The summary from a `finish_milestone` among the calls so far. */
  claim?: string;
  dispute?: Dispute;
}

/** The executor's claim that the work is done, and that one of the planner's checks is wrong. */
export interface Dispute {
  /** The check's `checkKey`. */
  key: string;
  why: string;
}

/** The verifier decides next. */
interface Verifying extends Attempt {
  phase: "verifying";
  /** The summary from `finish_milestone`. The checks of a whole job or group have none. */
  claim?: string;
  dispute?: Dispute;
  /** Why the owner said no to a `human` check. */
  objection?: string;
}

/** The owner's decision on one action of the current reply. */
export interface Approval {
  approved: boolean;
  /** Replaces the call's arguments. */
  args?: Record<string, unknown>;
  text?: string;
  /** The call that was decided, so that it can be shown and decided again until the batch is sent. */
  of?: { id: string; tool: string; args: Record<string, unknown> };
}

export const NEW_ATTEMPT: Turn = { phase: "working", steps: 0 };

/** Names the call at the cursor by its place in the transcript, since a provider's ids cannot be trusted. */
export const callPosition = (turn: Turn): string =>
  turn.phase === "calling" ? `${turn.reply}:${turn.cursor}` : "no call";

/** What the executor said when it claimed to be done, if it has. */
export const claimOf = (turn: Turn): string | undefined => (turn.phase === "working" ? undefined : turn.claim);

export const objectionOf = (turn: Turn): string | undefined =>
  turn.phase === "verifying" ? turn.objection : undefined;

/** Names a call that was cut off, and whose changes could not be undone. Making it again could double them. */
export const halfKept = (position: string): string => `${position} half kept`;
export const isHalfKept = (call: string | null): boolean => call?.endsWith(halfKept("")) ?? false;

/**
 * Marks a folder in which an agent has finished a step that is not in a checkpoint yet, and has not begun the next.
 * @param head The end of the transcript at the checkpoint before.
 */
export const finishedStep = (head: number | null): string => `finished step after ${head}`;
