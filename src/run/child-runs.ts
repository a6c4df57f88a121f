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

/** The runs of a thread's children. They proceed alongside the parent's supersteps, and end with the parent's run. */
export interface ChildRuns {
  /** The children that this process is running, and the children that it has just offered to workers. */
  started(): { here: Set<string>; offered: Set<string> };
  /** Whether the child has had a run in this process since the parent's run began. */
  hasRunHere(thread: string): boolean;
  /** Offers a child to a worker that has a free slot, or else runs it here. Does not wait for the child to end. */
  start(child: Pick<ChildRow, "thread" | "status" | "queued">): Promise<void>;
  /** Returns as soon as a local child's run has ended since the last call, or else after a short wait. */
  waitForChange(): Promise<void>;
  /** Lets each child finish the call that it is in, and returns when none is running. */
  stop(): Promise<void>;
  /** Cancels these children, and returns when none of them is running. */
  cancel(threads: string[]): Promise<void>;
  /** Reports the children's statuses to the observer of the parent's run. */
  show(children: ChildStatus[]): void;

  /** What the parent shares with its children's checkouts. It is worked out once, and again after `putAwayCopies`. */
  sharing(share: () => Promise<Sharing>): Promise<Sharing>;
  /** Removes the checkouts that no child is using. */
  putAwayCopies(): Promise<void>;
}
