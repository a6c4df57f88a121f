export type EventKind =
  | "plan"
  | "milestone"
  | "check_passed"
  | "check_failed"
  /** A check that passed before the work it is meant to prove, or that a replan dropped. */
  | "weak_check"
  /** A judge or a person has passed a check. */
  | "opinion"
  | "tampering"
  | "setback"
  /** An item of a `for_each` is done, or has failed. */
  | "item"
  /** An item passed in its copy, and could not be merged. */
  | "clash"
  /** A race has begun, a racer has ended, or a stronger model has taken over. */
  | "turn"
  /** A change to improve a number was kept or dropped. */
  | "round"
  | "compaction"
  /** Files were put back. `detail` is the command that recovers what they replaced. */
  | "restore"
  /** A file that no snapshot holds was changed or removed. `detail` is the command that recovers it, if one does. */
  | "safety_copy"
  /** Work was written to the owner's folder. `detail` is the command that recovers the folder as it was before. */
  | "landing"
  | "decision"
  /** An action outside the workspace was made, skipped or undone. */
  | "effect"
  /** An action that a dry run left unmade. */
  | "dry_run"
  | "notice"
  /** The thread was taken over from a process that had died. */
  | "crash"
  | "stop"
  /** The job's final checks passed. */
  | "verified";

/** An event as logs, reports and the library show it. */
export interface WordedEvent {
  kind: EventKind;
  text: string;
  detail?: string;
  /** For checks, opinions and setbacks. It is empty for the job's final checks. */
  milestone?: string;
  /** For a crash: the thread's step count. */
  step?: number;
}

export const worded = (kind: EventKind, text: string, detail?: string): WordedEvent => ({
  kind,
  text,
  ...(detail && { detail }),
});
