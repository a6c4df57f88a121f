import { agentOf, withExecutor } from "../job/executors.js";
import type { ExecutorConfig } from "../job/models.js";
import type { Job } from "../job/schema.js";
import { nameItems } from "./items.js";
import type { ForEachMilestone, ListedMilestone } from "./milestone.js";
import { type Item, isForEach, isListed, isParallel, itemsOf, type Milestone } from "./milestone.js";
import { ancestors, type Plan } from "./plan.js";

/**
 * A thread that works on one item or batch, or races for a milestone. Its id is saved in a checkpoint before the thread
 * is created, so a crash never starts a child twice.
 */
export interface Child {
  thread: string;
  /** Empty for a racer on a whole milestone. */
  items: Item[];
  /** For a racer: its number, from 1, and its model or agent if it has its own. */
  racer?: { number: number; model?: string };
  /** For a second try: the stored row that describes the first try, and the cause of its conflict. */
  redo?: { row: number; clash: string };
}

/** A parent's children, as its state has them. */
export interface Children {
  /** The stored row that lists the round to which the children belong. */
  round: number | null;
  open: Child[];
  /** Children that have been taken in but not yet retired. `change` is the ledger's change number for their actions. */
  left: { thread: string; change?: number }[];
  /** Racers that have just lost, and have not been ended yet. */
  beaten?: string[];
  /** A digest of the owner's notes as they were last passed on. */
  told: string;
}

export const NO_CHILDREN: Children = { round: null, open: [], left: [], told: "" };

/** What a child is to do, as its state has it. */
export type Assignment = ItemsAssignment | RaceAssignment;

interface FromParent {
  /** The parent's snapshot from which the child began. */
  base: string;
  /** The child has created files that are too large for a snapshot. */
  unstorable?: boolean;
}

export interface ItemsAssignment extends FromParent {
  /** The milestone to which the child's items belong. */
  group: Milestone;
  items: Item[];
  failed: { item: Item; cause: string }[];
}

export interface RaceAssignment extends FromParent {
  /** The id of the milestone for which the child races. */
  race: string;
  /** Why the racer's last attempt failed. It is set once no attempt is left. */
  lost?: string;
}

export const itemsAssigned = (assignment: Assignment | null | undefined): ItemsAssignment | undefined =>
  assignment && "group" in assignment ? assignment : undefined;

export const raceAssigned = (assignment: Assignment | null | undefined): RaceAssignment | undefined =>
  assignment && "race" in assignment ? assignment : undefined;

export const isRaced = ({ racers = 1 }: Milestone): boolean => racers > 1;

export const givesItemsToChildren = (group: ForEachMilestone): boolean => isParallel(group) || isRaced(group);

export const hasItemsWithChildren = (milestone: Milestone): milestone is ListedMilestone =>
  isListed(milestone) && givesItemsToChildren(milestone) && !milestone.items.over;

export const isWithChildren = (milestone: Milestone): boolean =>
  milestone.status === "active" && (isForEach(milestone) ? hasItemsWithChildren(milestone) : isRaced(milestone));

/** False once a race is won, or a replan or an amendment has replaced the round that the children work on. */
export const areWanted = ({ round }: Children, { milestones }: Plan): boolean =>
  milestones.some((milestone) => isWithChildren(milestone) && (itemsOf(milestone)?.round ?? null) === round);

/**
 * The racers that the job wants for a milestone, each with its own model or with none. Its parts inherit its `race`.
 */
export function racersFor(job: Job, plan: Plan, milestone: Milestone): (ExecutorConfig | undefined)[] {
  const top = ancestors(plan, milestone).at(-1) ?? milestone;
  const race = job.milestones?.find(({ id }) => id === top.id)?.race ?? job.race ?? 1;
  return Array.isArray(race) ? race : Array(race).fill(undefined);
}

export function nameChild({ items, racer }: Child): string {
  const name = racer && `racer ${racer.number}${racer.model ? `: ${racer.model}` : ""}`;
  if (items.length === 0) return name ?? "";
  return name ? `${nameItems(items)} (${name})` : nameItems(items);
}

/** Derives a child's job. A child works in its own checkout, and leaves concluding and notifying to its parent. */
export function jobForChild(parents: Job, plan: Plan, milestone: Milestone, { items, racer }: Child): Job {
  const own = racer && racersFor(parents, plan, milestone)[racer.number - 1];
  const { notify: _notify, race: _race, review, ...job } = withExecutor(parents, own);
  const milestones = job.milestones?.map(({ race: _race, ...each }) =>
    Array.isArray(each.for_each) ? { ...each, for_each: { count: each.for_each.length } } : each,
  );
  // Escalate only once, however many racers there are: in an item's first racer, or in the parent of a milestone race.
  const escalates = !racer || (items.length > 0 && racer.number === 1);
  return {
    ...{ ...job, milestones, agent: job.agent ?? agentOf(parents), ...(items.length === 0 && { review }) },
    models: escalates ? job.models : { ...job.models, escalate: undefined },
    workspace: { ...job.workspace, isolation: job.workspace.path ? "copy" : "none" },
  };
}
