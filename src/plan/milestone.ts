import { listSome, oneLine } from "../base/text.js";
import type { Check } from "../job/checks.js";
import type { Job } from "../job/schema.js";
import type { Score } from "./score.js";

export type Author = "owner" | "planner";

/** A milestone as a job or the planner writes it. */
export type Written = NonNullable<Job["milestones"]>[number];

/** The kinds are stored without a tag, so `isExpanding`, `isForEach` and `isItem` tell them apart. */
export type Milestone = PlainMilestone | ExpandingMilestone | ForEachMilestone | ItemMilestone;

/** A piece of work with its checks. The other kinds add to it. */
export interface PlainMilestone {
  id: string;
  title: string;
  instructions?: string;
  checks: Check[];
  tools?: string[];
  /** Wait for a person once the checks have passed. */
  approve?: boolean;
  author: Author;
  parent?: string;

  status: "pending" | "active" | "done";
  /** The work may be done already, so the checks run before any model call. In a `for_each`, this applies per item. */
  recheck?: boolean;
  /** Attempts begun, across replans. */
  attempts: number;
  /** How many racers work on the milestone, or on each of its items. It is cleared when the race is over. */
  racers?: number;
  /** How many times the milestone has been escalated to a stronger model. */
  escalations?: number;
  /** How its checks fared before the work, if they were tried. */
  before?: Score;
  /**
   * The newest change to the ledger of actions when the milestone began. An undo needs it, because ids can repeat
   * elsewhere in the plan.
   */
  since?: number;
  /** The executor's own words on finishing. */
  summary?: string;
  /** The thread's step count when it was verified. */
  step?: number;
}

/** Its children are planned when it is reached. */
export interface ExpandingMilestone extends PlainMilestone {
  expand: true;
  /** The spending totals within which it should finish. They are set when it is reached. */
  share?: Share;
}

/** A template for its children, which are made one item at a time. */
export interface ForEachMilestone extends PlainMilestone {
  for_each: NonNullable<Written["for_each"]>;
  /** How many of its items, or batches, are worked on at once. Above one, each is a child thread. */
  parallel?: number;
  /** How many of its items share a conversation. */
  batch?: number;
  /** How far it has got. Unset until its items have been listed. */
  items?: Items;
}

/** A `for_each` whose items have been listed. */
export type ListedMilestone = ForEachMilestone & { items: Items };

/** A child of a `for_each`. */
export interface ItemMilestone extends PlainMilestone {
  item: Item;
  /** For a batch: all its items, of which `item` is the first. */
  members?: Item[];
}

/** An item's number, counted from 1, and its text. */
export type Item = [number, string];

/** The progress of a `for_each`. The lists of items are stored rows, so its size does not grow with their length. */
export interface Items {
  /** The stored row that lists all the items, and their count. */
  all: number;
  total: number;
  /** The stored row that lists this round's items, and how many of them have been begun. */
  round: number;
  begun: number;
  /** The group's `attempts` when the round began. A person's help raises that count, which starts the next round. */
  attempt: number;
  done: number;
  /**
   * `last` is a stored row with the latest failed item and the id of the row before it. `names` are the first few
   * failures.
   */
  failed: { count: number; inARow: number; last: number | null; names: string[] };
  /** The thread's running time and `done` when the round began. This field and those below are for `parallel`. */
  start?: { timeMs: number; done: number };
  /** The stored row with the latest items that need a serial retry. Each such row links to the previous one. */
  alone?: number;
  /** All items' checks have been run again on the merged files. */
  rechecked?: boolean;
  /** No child is left, so the verifier can end the round. */
  over?: boolean;
}

export interface Share {
  steps: number;
  tokens: number;
  cost?: number;
  timeMs: number;
  deadline?: string;
}

export const isExpanding = (milestone: Milestone | undefined): milestone is ExpandingMilestone =>
  milestone !== undefined && "expand" in milestone && Boolean(milestone.expand);

export const isForEach = (milestone: Milestone | undefined): milestone is ForEachMilestone =>
  milestone !== undefined && "for_each" in milestone && Boolean(milestone.for_each);

export const isListed = (milestone: Milestone | undefined): milestone is ListedMilestone =>
  isForEach(milestone) && milestone.items !== undefined;

export const isItem = (milestone: Milestone | undefined): milestone is ItemMilestone =>
  milestone !== undefined && "item" in milestone && Boolean(milestone.item);

/** The progress of a `for_each` that has begun. */
export const itemsOf = (milestone: Milestone | undefined): Items | undefined =>
  isForEach(milestone) ? milestone.items : undefined;

export const isBatch = (milestone: Milestone): boolean => isItem(milestone) && milestone.members !== undefined;

export const isGroup = (milestone: Milestone): boolean => isExpanding(milestone) || isForEach(milestone);

export const isParallel = ({ parallel = 1 }: Pick<ForEachMilestone, "parallel">): boolean => parallel > 1;

/** Omits `race`, `minimize` and `maximize`. They are read from the job, which no model or state edit can change. */
export function newMilestone({ race: _r, minimize: _m, maximize: _x, ...written }: Written, author: Author): Milestone {
  // Keep only the count of the owner's list. The job has the list, and a copy would be saved with every plan change.
  const items = author === "owner" &&
    Array.isArray(written.for_each) && { for_each: { count: written.for_each.length } };
  return {
    ...written,
    ...items,
    title: oneLine(written.title ?? written.id, 500),
    author,
    status: "pending",
    attempts: 0,
  };
}

/** Describes a milestone's `expand` or `for_each`, as text to follow its title. */
export function describeExpansion(milestone: Milestone): string {
  if (!isForEach(milestone)) return isExpanding(milestone) ? " (planned when it is reached)" : "";
  const { for_each: source, parallel = 1, batch = 1 } = milestone;
  const how = [batch > 1 && `, in batches of ${batch}`, parallel > 1 && `, ${parallel} at once`]
    .filter(Boolean)
    .join("");
  if (typeof source === "string") return ` (for each of ${source}${how})`;
  return ` (for each of ${Array.isArray(source) ? listSome(source) : source.count}${how})`;
}
