import type { Job } from "../job/schema.js";
import { type Item, type Items, isParallel, type Milestone, type Plan } from "./plan.js";

/** A thread that works on one item or batch. Its id is in a checkpoint before it exists, so a crash starts none twice. */
export interface Child {
  thread: string;
  items: Item[];
  /** For a second try: the stored row that tells of the first, and what that clashed on. */
  redo?: { row: number; clash: string };
}

/** A parent's children, as its state has them. */
export interface Children {
  /** The stored list of the round that they belong to. */
  round: number | null;
  open: Child[];
  /** Those that have just been taken in, and are still to be retired. `change` is the number for their actions. */
  left: { thread: string; change?: number }[];
  /** A digest of the owner's notes as they were last passed on. */
  told: string;
}

export const NO_CHILDREN: Children = { round: null, open: [], left: [], told: "" };

/** What a child is to do, as its state has it. */
export interface Assignment {
  /** The milestone that its items are of. */
  group: Milestone;
  items: Item[];
  /** The parent's snapshot that it began from. */
  base: string;
  failed: { item: Item; cause: string }[];
  /** It has made files that are too large for a snapshot. */
  unstorable?: boolean;
}

/** A `parallel` milestone whose items have been listed. */
export type ParallelGroup = Milestone & { items: Items };

export const isWithChildren = (milestone: Milestone): milestone is ParallelGroup =>
  milestone.status === "active" && isParallel(milestone) && milestone.items !== undefined && !milestone.items.over;

/** False once a replan or an amendment has replaced the round that the children work on. */
export const areWanted = ({ round }: Children, { milestones }: Plan): boolean =>
  milestones.some((milestone) => isWithChildren(milestone) && milestone.items.round === round);

/** A child works on a copy, and leaves the end of the job, and telling the owner, to its parent. */
export function jobForChildren({ notify: _notify, review: _review, ...job }: Job): Job {
  const milestones = job.milestones?.map((milestone) =>
    Array.isArray(milestone.for_each) ? { ...milestone, for_each: { count: milestone.for_each.length } } : milestone,
  );
  return { ...job, milestones, workspace: { ...job.workspace, isolation: job.workspace.path ? "copy" : "none" } };
}
