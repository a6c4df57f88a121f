import { oneLine } from "../base/text.js";
import { listCheckpoints } from "../db/head.js";
import { currentMilestone } from "../plan/plan.js";
import type { State } from "../state.js";
import { type Reader, stateFrom } from "../status/read.js";
import { findPoint } from "./differences.js";

export interface Checkpoint {
  checkpoint: string;
  parent: string | null;
  at: string;
  /** Such as "step:12" or "milestone:parser". */
  point: string | null;
  status: State["status"];
  milestone: string | null;
  /** The node that runs next. */
  next: string | null;
  summary: string;
}

/** Lists checkpoints across all branches, newest first. It neither takes the lease nor loads the graph. */
export async function listHistory(
  reader: Reader,
  thread: string,
  limit: number,
  before?: string,
): Promise<Checkpoint[]> {
  const found = before ? await findPoint(reader, thread, before) : undefined;
  if (found && found.thread !== thread) return [];
  const channels = ["status", "reason", "turn", "plan"];
  const page = await listCheckpoints(reader.db.query, thread, channels, limit, found?.checkpoint);
  return page.map(({ checkpoint, parent, at, point, next, values }) => {
    const { status, reason, turn, plan } = stateFrom(values);
    const milestone = currentMilestone(plan)?.id ?? null;
    return { checkpoint, parent, at, point, status, milestone, next, summary: oneLine(reason || turn.preview || "") };
  });
}
