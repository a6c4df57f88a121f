import { worded } from "./worded.js";

/** What it took a child to end an item, with its earlier try. The items of a batch share it. */
export interface ItemEffort {
  thread?: string;
  steps?: number;
  tokens?: number;
  cost?: number | null;
  sharedBy?: number;
}

export const ITEMS = {
  /** With a cause, it has failed. */
  item_ended: (event: { group: string; number: number; item: string; cause?: string } & ItemEffort) =>
    worded(
      "item",
      `${event.group}.${event.number} (${event.item}) ${event.cause ? `failed: ${event.cause}` : "is done."}`,
    ),
  item_clashed: (event: { subject: string; cause: string; evidence: string; next: "redo" | "alone" }) => {
    const next = event.next === "redo" ? "It is redone on the merged files." : "It will be redone alone, at the end.";
    return worded("clash", `${event.subject}: ${event.cause} ${next}`, event.evidence);
  },
  items_one_at_a_time: (event: { group: string; tool: string }) =>
    worded(
      "notice",
      `The items of ${event.group} run one at a time, as ${event.tool} changes the workspace itself, and no copy.`,
    ),
  copies_not_in_place: (event: { paths: string }) =>
    worded(
      "notice",
      `Without bubblewrap, each item's copy has a path of its own, and these may still lead to the original's sources: ${event.paths}`,
    ),
};
