import { effectsOfOtherBranches } from "../../actions/branches.js";
import { describeEffect } from "../../actions/describe.js";
import { clip } from "../../base/text.js";
import { positionOf, predatesChangeRecords, readBranch } from "../../db/branches.js";
import { CHANGERS, otherChangers } from "../../db/changes.js";
import { findCheckpoint, listPoints, pointBefore } from "../../db/checkpoints.js";
import { effectsSince } from "../../db/effects.js";
import { currentMilestone, findMilestone } from "../../plan/plan.js";
import { callPosition } from "../../run/turn.js";
import { readState, type Thread } from "../../status/read.js";
import { type Difference, diffSnapshots } from "../differences.js";
import { type Moment, momentAt, stateAt } from "../history.js";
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
  diff: Difference;
  /** What `diff` spans, as its heading. */
  spans: string;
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
  const { from, spans } = await spanOf(services, row.id, { ...moment, point }, earlier);
  const { files, patch } =
    from && state.files
      ? await diffSnapshots(services, row.id, { before: from, after: state.files.snapshot })
      : { files: [], patch: "" };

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
    spans,
    later: { irreversible: listed(false), reversible: listed(true) },
  };
}

/** Where a point's diff starts, and whose changes it holds. Those are the step's alone only if nothing came between. */
async function spanOf(
  services: ThreadServices,
  thread: string,
  { checkpoint, point = "" }: { checkpoint: string; point?: string },
  earlier: string | undefined,
): Promise<{ from?: string; spans: string }> {
  const { query } = services.db;
  const before = earlier === undefined ? undefined : await readState(query, thread, earlier);
  if (!earlier || !before?.files) return { spans: "Changed files: this thread has no earlier point to compare with" };
  if (point.startsWith("milestone:")) return { from: before.files.verified, spans: "Files changed by the milestone" };

  const since = before.turn.point ?? "";
  const stepBefore = findMilestone(before.plan, /^milestone:(.*)/.exec(since)?.[1])?.step ?? Number(since.slice(5));
  const branch = await readBranch(query, thread, checkpoint);
  const others = await otherChangers(query, branch, (await positionOf(query, thread, earlier))?.logged ?? 0);
  const isOwn =
    point === `step:${stepBefore + 1}` && others.length === 0 && !(await predatesChangeRecords(query, thread));
  const also = others.length > 0 ? `, also by ${others.map((by) => CHANGERS[by]).join(" and ")}` : "";
  const spans = isOwn ? "Files changed by the step" : `All files changed since ${since.replace(":", " ")}${also}`;
  return { from: before.files.snapshot, spans };
}
