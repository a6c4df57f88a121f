import type { Entry } from "../db/entries.js";
import { picturesOf, tokensOfEntry } from "../models/sizes.js";

/**
 * Returns how many of the oldest entries to fold. A reply and its results are kept or folded together. A picture that
 * the model has already seen is always folded.
 *
 * @param keepTokens The room for entries that stay.
 * @param mostTokens A larger allowance for the latest turn alone, whose results the model has not seen yet.
 */
export function planCut(entries: Entry[], keepTokens: number, mostTokens: number): number {
  let cut = entries.length;
  let tokens = 0;
  let room = Math.max(keepTokens, mostTokens);
  let insideTurn = false;
  let seen = false;
  for (const [index, entry] of [...entries.entries()].reverse()) {
    tokens += tokensOfEntry(entry);
    if (tokens > room || (seen && picturesOf(entry).length > 0)) break;
    if (entry.kind !== "note") insideTurn = entry.kind === "result";
    if (!insideTurn) cut = index;
    if (entry.kind === "reply") [room, seen] = [keepTokens, true];
  }
  return cut;
}
