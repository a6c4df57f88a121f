import type { Entry } from "../db/entries.js";
import { estimateTokens } from "./sizes.js";

/**
 * How many of the oldest entries to fold. A reply and its results stay or go together.
 *
 * @param keepTokens The room for entries that stay.
 * @param mostTokens More room, for the latest turn alone, whose results the model has not seen yet.
 */
export function planCut(entries: Entry[], keepTokens: number, mostTokens: number): number {
  let cut = entries.length;
  let tokens = 0;
  let room = Math.max(keepTokens, mostTokens);
  let insideTurn = false;
  for (const [index, entry] of [...entries.entries()].reverse()) {
    tokens += estimateTokens(entry);
    if (tokens > room) break;
    if (entry.kind !== "note") insideTurn = entry.kind === "result";
    if (!insideTurn) cut = index;
    if (entry.kind === "reply") room = keepTokens;
  }
  return cut;
}
