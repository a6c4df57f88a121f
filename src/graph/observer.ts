import type { Logged } from "../db/entries.js";
import type { ChildStatus } from "../run/child-runs.js";

/** What a run tells whoever watches it. */
export interface Observer {
  onLog?(line: Logged): void;
  /** Says what is about to take time: a model call, a tool or a check. */
  onActivity?(text: string): void;
  onChildren?(children: ChildStatus[]): void;
  /** Says that the run only waits for children that others are running, and when that is over. */
  onIdle?(isIdle: boolean): void;
}
