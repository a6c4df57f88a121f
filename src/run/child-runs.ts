import type { Sharing } from "../checkout/storage.js";
import type { ChildRow } from "../db/children.js";

/** A child, as its parent's status lists it. */
export interface ChildStatus {
  thread: string;
  /** Its item, the items of its batch, or its name as a racer. */
  item: string;
  /** For one of several with the same work: its number, from 1. */
  racer?: number;
  status: "queued" | "running" | "sleeping" | "needs_human" | "stopped" | "merging";
  /** Why it is stopped or asleep. */
  reason?: string;
  steps: number;
  tokens: number;
  cost: number | null;
}

/** The runs of a thread's children. They go on beside the thread's own supersteps, and end with its run. */
export interface ChildRuns {
  /** Those that this process is running, and those that it has just offered to the workers. */
  started(): { here: Set<string>; offered: Set<string> };
  /** Whether the child has had a run in this process since its parent's began. */
  hasRunHere(thread: string): boolean;
  /** Leaves a child to a worker that has room for it, or else runs it in this process. It does not wait for the end. */
  start(child: Pick<ChildRow, "thread" | "status" | "queued">): Promise<void>;
  /** Returns when a run in this process has ended since the last call, and otherwise after a moment. */
  waitForChange(): Promise<void>;
  /** Lets each child finish the call that it is in, and returns when none is running. */
  stop(): Promise<void>;
  /** Cancels these children, and returns when none of them is running. */
  cancel(threads: string[]): Promise<void>;
  /** Tells whoever watches the parent's run. */
  show(children: ChildStatus[]): void;

  /** What the parent shares with its children's checkouts. It is worked out once, and again after `putAwayCopies`. */
  sharing(share: () => Promise<Sharing>): Promise<Sharing>;
  /** Removes the copies that no child is using. */
  putAwayCopies(): Promise<void>;
}
