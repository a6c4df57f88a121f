import type { ChildRow } from "../db/children.js";
import type { Child } from "../plan/children.js";
import { nameChild } from "../plan/children.js";
import type { ChildStatus } from "../run/child-runs.js";
import { stopIn, undecided, type Waiting } from "../run/waiting.js";
import type { Decision } from "./decisions.js";

/** A child that state lists, with its row if it has one yet. */
export interface Seen {
  child: Child;
  row: ChildRow<Waiting> | undefined;
  status: ChildStatus["status"];
}

export function matchRows(open: Child[], rows: ChildRow<Waiting>[], now: number): Seen[] {
  const byThread = new Map(rows.map((row) => [row.thread, row]));
  return open.map((child) => {
    const row = byThread.get(child.thread);
    return { child, row, status: row ? statusOf(row, now) : "queued" };
  });
}

function statusOf(row: ChildRow<Waiting>, now: number): ChildStatus["status"] {
  const [first] = row.waiting;
  const { final, wake_at } = stopIn(row.waiting) ?? {};
  if (row.live) return "running";
  if (row.status === "complete" || final) return "merging";
  if (!first || row.status === "paused") return "queued";
  if (wake_at) return Date.parse(wake_at) > now ? "sleeping" : "queued";
  if (first.kind === "stopped" && undecidedIn(row).length > 0) return "stopped";
  return undecidedIn(row).length > 0 ? "needs_human" : "queued";
}

/** One that covered a whole batch stays in the inbox after it has been acted on, so each must name what still waits. */
export function decisionsIn({ waiting, decisions }: ChildRow<Waiting>): Decision[] {
  return decisions
    .map((json): Decision => JSON.parse(json))
    .filter(({ id }) => waiting.some((entry) => entry.id === id));
}

const undecidedIn = (row: ChildRow<Waiting>) => undecided(row.waiting, decisionsIn(row));

/** All that the children want of a person, as one list. */
export function needsOf(seen: Seen[]): Waiting[] {
  return seen.flatMap(({ child, row, status }) =>
    row && status === "needs_human"
      ? undecidedIn(row).map((entry) => ({ ...entry, thread: child.thread, item: nameChild(child) }))
      : [],
  );
}

export function describeChild({ child, row, status }: Seen): ChildStatus {
  const reason = status === "stopped" || status === "sleeping" ? row?.waiting[0]?.text : undefined;
  const { steps = 0, tokens = 0, cost = 0 } = row ?? {};
  const reserved = row?.live ? row.reserved : { tokens: 0, cost: 0 };
  return {
    thread: child.thread,
    item: nameChild(child),
    ...(child.racer && { racer: child.racer.number }),
    status,
    ...(reason && { reason }),
    steps,
    tokens: tokens - reserved.tokens,
    cost: cost === null ? null : cost - reserved.cost,
  };
}
