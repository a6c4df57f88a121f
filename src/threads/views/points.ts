import { effectsOfOtherBranches } from "../../actions/branches.js";
import { describeEffect } from "../../actions/describe.js";
import { clip } from "../../base/text.js";
import { findCheckpoint, listPoints, pointBefore } from "../../db/checkpoints.js";
import { effectsSince } from "../../db/effects.js";
import { currentMilestone, findMilestone } from "../../plan/plan.js";
import { callPosition } from "../../run/turn.js";
import type { Thread } from "../../status/read.js";
import { type Difference, diffSnapshots, type Moment, momentAt, stateAt } from "../history.js";
import type { ThreadServices } from "../services.js";

/* The past as the page shows it: only the checkpoints that have a name. */

const MAX_PATCH_CHARS = 200_000;
const MAX_LISTED = 200;

export interface Point {
  checkpoint: string;
  /** Such as "step:12" or "milestone:parser". */
  point: string;
  at: string;
  milestone: string | undefined;
  summary: string | undefined;
}

export interface PointView extends Omit<Moment, "state"> {
  /** The checkpoint's name, unless a newer checkpoint has taken it. */
  point: string | undefined;
  /** What the point's step changed or, for a milestone, all of the milestone's work. */
  diff: Difference;
  /** The actions made after the point: the first few, and how many there are. */
  later: Record<"irreversible" | "reversible", { count: number; some: string[] }>;
}

/** Newest first, across all branches. */
export async function pagePoints(
  services: ThreadServices,
  thread: string,
  limit: number,
  before?: string,
): Promise<Point[]> {
  const points: Point[] = [];
  for (const row of await listPoints(services.db.query, thread, limit, before)) {
    const { turn, plan } = (await stateAt(services, thread, row.checkpoint)).state;
    const verified = findMilestone(plan, /^milestone:(.*)/.exec(row.point)?.[1]);
    const step = row.point.startsWith("step:");
    points.push({
      ...row,
      milestone: step ? currentMilestone(plan)?.id : undefined,
      summary: verified?.title ?? turn.preview,
    });
  }
  return points;
}

export async function viewPoint(services: ThreadServices, { row }: Thread, reference: string): Promise<PointView> {
  const { query } = services.db;
  const { state, ...moment } = await momentAt(services, row.id, reference);
  const { point } = state.turn;
  const named = point !== undefined && (await findCheckpoint(query, row.id, point)) === moment.checkpoint;
  const earlier = await pointBefore(query, row.id, moment.checkpoint);
  const before = earlier ? (await stateAt(services, row.id, earlier)).state.files : undefined;
  const from = before?.[point?.startsWith("milestone:") ? "verified" : "snapshot"];
  const { files, patch } =
    from && state.files ? await diffSnapshots(services, row.id, from, state.files.snapshot) : { files: [], patch: "" };

  const made = effectsOfOtherBranches(
    state.effects,
    callPosition(state.turn),
    await effectsSince(query, row.id, state.effects.seen),
  );
  const listed = (reversible: boolean) => {
    const own = made.filter((effect) => effect.reversible === reversible);
    return { count: own.length, some: own.slice(0, MAX_LISTED).map(describeEffect) };
  };
  return {
    ...moment,
    point: named ? point : undefined,
    diff: { files: files.slice(0, MAX_LISTED), patch: clip(patch, MAX_PATCH_CHARS) },
    later: { irreversible: listed(false), reversible: listed(true) },
  };
}
