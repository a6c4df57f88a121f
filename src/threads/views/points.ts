import { effectsOfOtherBranches } from "../../actions/branches.js";
import { describeEffect } from "../../actions/describe.js";
import { positionOf, predatesChangeRecords, readBranch } from "../../db/branches.js";
import { CHANGERS, otherChangers } from "../../db/changes.js";
import { findCheckpointIn, listPoints, pointBefore, pointsAround } from "../../db/checkpoints.js";
import { effectsOfChildren, effectsSince } from "../../db/effects.js";
import { wholeThread } from "../../db/log.js";
import type { Query } from "../../db/query.js";
import { findMilestone } from "../../plan/plan.js";
import { callPosition } from "../../run/turn.js";
import { readState, type Thread } from "../../status/read.js";
import { findPoint } from "../differences.js";
import { type Moment, momentAt } from "../moments.js";
import type { ThreadServices } from "../services.js";
import type { SnapshotPair } from "./changes.js";

/* A thread's history for the page, which shows only the checkpoints that have a name. */

const MAX_LISTED = 200;

export interface Point {
  /** The thread that saved the checkpoint. For a point from before a fork, this is the parent. */
  thread: string;
  checkpoint: string;
  seq: number;
  /** Such as "step:12" or "milestone:parser". */
  point: string;
  at: string;
  summary: string | undefined;
  /** False if the thread has been rewound to before this point. */
  isPresent: boolean;
  /** Whether this is the latest point of the present branch. */
  isHead: boolean;
}

export interface PointView extends Omit<Moment, "state"> {
  /** The checkpoint's name, unless a newer checkpoint has taken it. */
  point: string | undefined;
  files: SnapshotPair | undefined;
  /** The previous point and the next. A point that a rewind abandoned has no next point. */
  around: Partial<Record<"earlier" | "later", { checkpoint: string; point: string }>>;
  /** The heading that says which changes `files` covers. */
  spans: string;
  /** The actions made after the point: the first few, and how many there are. */
  later: Record<"irreversible" | "reversible", { count: number; some: string[] }>;
  /** The owner's notes from after the point, which the model would lose in a rewind. */
  laterNotes: string[];
}

/** Newest first, across all of the thread's branches, and on into the threads that it was forked from. */
export async function pagePoints(
  { db }: ThreadServices,
  thread: string,
  limit: number,
  before?: number,
): Promise<Point[]> {
  const { query } = db;
  const present = await readBranch(query, thread);
  const inherited = present.filter((stretch) => stretch.thread !== thread);
  const [head] = await listPoints(query, present, 1);
  const points: Point[] = [];
  for (const row of await listPoints(query, [...wholeThread(thread), ...inherited], limit, before)) {
    const state = await readState(query, row.thread, row.checkpoint);
    const verified = state && findMilestone(state.plan, /^milestone:(.*)/.exec(row.point)?.[1]);
    const isPresent = present.some(
      (stretch) => stretch.thread === row.thread && stretch.first_seq <= row.seq && row.seq <= stretch.last_seq,
    );
    points.push({ ...row, summary: verified?.title ?? state?.turn.preview, isPresent, isHead: row.seq === head?.seq });
  }
  return points;
}

export async function viewPoint(
  services: ThreadServices,
  { row, state: head }: Thread,
  reference: string,
): Promise<PointView> {
  const { query } = services.db;
  const { thread, checkpoint, ancestors } = await findPoint(services, row.id, reference);
  const { state, ...moment } = await momentAt(services, thread, checkpoint);
  const { point } = state.turn;
  const named =
    point !== undefined && (await findPoint(services, row.id, point).catch(() => undefined))?.checkpoint === checkpoint;
  const { from, spans } = await spanOf(
    services,
    thread,
    { checkpoint, point },
    await pointBefore(query, thread, checkpoint),
  );

  const madeSinceBy = async (maker: string) => [
    ...effectsOfOtherBranches(
      state.effects,
      callPosition(state.turn),
      await effectsSince(query, maker, state.effects.seen),
    ),
    ...(await effectsOfChildren(query, maker)),
  ];
  const own = await madeSinceBy(row.id);
  const made = [...(await Promise.all(ancestors.map(madeSinceBy))).flat(), ...own];
  // A fork undoes only its own actions.
  const listed = (isUndone: boolean) => {
    const those = made.filter((effect) => (effect.reversible && own.includes(effect)) === isUndone);
    return { count: those.length, some: those.slice(0, MAX_LISTED).map(describeEffect) };
  };
  return {
    ...moment,
    point: named ? point : undefined,
    files: from && state.files ? { from, to: state.files.snapshot } : undefined,
    laterNotes: head.steering.filter((note) => !state.steering.includes(note)),
    spans,
    around: await aroundPoint(query, row.id, thread, checkpoint),
    later: { irreversible: listed(false), reversible: listed(true) },
  };
}

async function aroundPoint(query: Query, viewed: string, thread: string, checkpoint: string) {
  const present = await readBranch(query, viewed);
  if (await findCheckpointIn(query, present, checkpoint)) return pointsAround(query, present, thread, checkpoint);
  return {
    earlier: (await pointsAround(query, await readBranch(query, thread, checkpoint), thread, checkpoint)).earlier,
  };
}

/** Finds where a point's diff starts, and its heading. The diff is the step's own only if nothing else came between. */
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
