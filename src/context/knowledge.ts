import { clip } from "../base/text.js";
import type { Entry, Receipt } from "../db/entries.js";
import { MAX_RECEIPT_CHARS, type Sizes } from "../models/sizes.js";

/** What remains of compacted turns. A model writes only `prose`, and code copies the other fields verbatim. */
export interface Knowledge {
  prose: string;
  /** Newest first. `milestone` is the one during which the call was made. */
  receipts: (Receipt & { milestone: string })[];
  /** Newest first. */
  deadEnds: string[];
}

export const NO_KNOWLEDGE: Knowledge = { prose: "", receipts: [], deadEnds: [] };

const MAX_DEAD_ENDS = 8;

/**
 * The order of priority for keeping receipts. An action must not be repeated, while the rest can be looked up again.
 */
const KEPT_LONGEST: Receipt["reach"][] = ["outside", "files", "none"];

function fitReceipts(receipts: Knowledge["receipts"], maxChars: number): Knowledge["receipts"] {
  const kept = new Set<Receipt>();
  let room = maxChars;
  for (const reach of KEPT_LONGEST) {
    for (const receipt of receipts.filter((each) => each.reach === reach)) {
      if (receipt.text.length + 3 > room) break;
      room -= receipt.text.length + 3;
      kept.add(receipt);
    }
  }
  return receipts.filter((receipt) => kept.has(receipt));
}

export const receiptsIn = (entries: Entry[]): Receipt[] =>
  entries.flatMap((entry) => (entry.kind === "result" && entry.receipt) || []);

/** @param earned Oldest first, as they stand in the transcript. */
export function addReceipts(
  knowledge: Knowledge,
  earned: Receipt[],
  milestone: string,
  sizes: Pick<Sizes, "receiptChars">,
): Knowledge {
  const all = [...earned.map((receipt) => ({ ...receipt, milestone })).reverse(), ...knowledge.receipts];
  const seen = new Set<string>();
  const distinct = all.filter(({ text }) => !seen.has(text) && seen.add(text));
  return { ...knowledge, receipts: fitReceipts(distinct, sizes.receiptChars) };
}

/** Adds lines about the outside world to the receipts, which outlast every compaction. */
export function withOutsideReceipts(knowledge: Knowledge, lines: string[]): Knowledge {
  const receipts = lines.map((text) => ({ text, reach: "outside" as const }));
  return addReceipts(knowledge, receipts, "", { receiptChars: MAX_RECEIPT_CHARS });
}

export function addDeadEnd(knowledge: Knowledge, text: string): Knowledge {
  return { ...knowledge, deadEnds: [...new Set([text, ...knowledge.deadEnds])].slice(0, MAX_DEAD_ENDS) };
}

/** Drops a milestone's receipts once its files have been restored, except the receipts of its outside actions. */
export function undoReceipts(knowledge: Knowledge, milestone: string): Knowledge {
  const receipts = knowledge.receipts.filter((each) => each.milestone !== milestone || each.reach === "outside");
  return { ...knowledge, receipts };
}

/** Drops all knowledge except which outside actions were made, which keeps those from being made twice. */
export function onlyActions({ receipts }: Knowledge): Knowledge {
  const actions = receipts
    .filter(({ reach }) => reach === "outside")
    .map(({ withoutResult, ...receipt }) => ({ ...receipt, text: withoutResult ?? receipt.text }));
  return { ...NO_KNOWLEDGE, receipts: actions };
}

/**
 * The knowledge as prompt sections. Each is cut to size again, as the window may have turned out smaller since it was
 * written.
 */
export function renderKnowledge({ prose, receipts, deadEnds }: Knowledge, sizes: Sizes): string[] {
  const list = (items: string[]) => items.map((item) => `- ${item}`).join("\n");
  const done = fitReceipts(receipts, sizes.receiptChars).map(({ text }) => text);
  return [
    prose && `# Notes on earlier work\n${clip(prose, sizes.proseChars)}`,
    done.length > 0 && `# Already done, newest first\n${list(done)}`,
    deadEnds.length > 0 && `# Dead ends, not to be tried again\n${list(deadEnds).slice(0, sizes.deadEndChars)}`,
  ].filter((section) => typeof section === "string" && section !== "") as string[];
}
