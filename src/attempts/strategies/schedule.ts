import type { ChildStatus } from "../../run/child-runs.js";

/** Children that wait for a person or are stopped hold no slot. Once there are this many, no further item is begun. */
export const MAX_SET_ASIDE = 200;
/** This many stopped children likely share a cause, such as a wrong key. */
const MAX_STOPPED = 3;

export interface Workload {
  statuses: ChildStatus["status"][];
  parallel: number;
  /** How many children work on each batch. */
  racers?: number;
  /** A child has found that the budget cannot cover its call. */
  halted: boolean;
  /** How many batches of the round have not been begun, counted up to `parallel`. */
  unbegun: number;
  /** Whether items are waiting for a serial retry in the parent's own checkout. */
  hasSerialRetry: boolean;
}

export type Move =
  { kind: "assign"; count: number } | { kind: "merge" | "wait" | "alone" | "ask" | "stop" | "sleep" | "end" };

/** How many of the queued children to start now, and what the parent does next. */
export function schedule({ statuses, parallel, racers = 1, halted, unbegun, hasSerialRetry }: Workload): {
  start: number;
  move: Move;
} {
  const count = (wanted: ChildStatus["status"]) => statuses.filter((status) => status === wanted).length;
  const [queued, running, sleeping, merging] = [count("queued"), count("running"), count("sleeping"), count("merging")];
  const [asking, stopped] = [count("needs_human"), count("stopped")];
  const places = Math.max(0, parallel * racers - running - sleeping);
  const start = Math.min(queued, places);

  const isStopping = halted || stopped >= MAX_STOPPED;
  // Work that queues up behind a slow merge grows stale, and is more likely to conflict.
  const mayAssign = !isStopping && merging < parallel && asking + stopped < MAX_SET_ASIDE;
  const fresh = mayAssign ? Math.min(unbegun, Math.floor((places - start) / racers)) : 0;
  const next = (): Move => {
    if (fresh > 0) return { kind: "assign", count: fresh };
    if (merging > 0) return { kind: "merge" };
    if (running + start > 0) return { kind: "wait" };
    if (hasSerialRetry && !isStopping) return { kind: "alone" };
    // Stopping to ask a person would keep the sleeping children from waking.
    if (sleeping > 0) return { kind: asking > 0 ? "wait" : "sleep" };
    if (asking > 0) return { kind: "ask" };
    return { kind: stopped > 0 ? "stop" : "end" };
  };
  return { start, move: next() };
}
