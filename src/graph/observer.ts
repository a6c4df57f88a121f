import type { Logged } from "../db/entries.js";
import type { ChildStatus } from "../run/child-runs.js";

/** What a run tells whoever watches it. */
export interface Observer {
  onLog?(line: Logged): void;
  /** Called before slow work: a model call, a tool or a check. */
  onActivity?(text: string): void;
  onChildren?(children: ChildStatus[]): void;
  /** Called with true when the run only waits for children on other workers, and with false when that wait ends. */
  onIdle?(isIdle: boolean): void;
}
