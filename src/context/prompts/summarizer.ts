import { clip, oneLine } from "../../base/text.js";
import type { Entry } from "../../db/entries.js";
import { type Prompt, userSays } from "../../models/chat.js";
import { byteSize } from "../../models/sizes.js";
import { type Situation, sections, systemText } from "./shared.js";

const rules = (
  words: number,
) => `You keep the notes of an agent on a long job. The turns below are about to leave its memory.
Rewrite the notes so that it can go on without them: what it has learned about the files, what it decided and why, what failed, and what it meant to do next.
Keep names, paths and numbers exact. State only what the turns show. Answer with the notes alone, in at most ${words} words.`;

/** @param roomBytes What the summarizer's own window can take. */
export function summarizerPrompt(
  situation: Situation,
  entries: Entry[],
  proseChars: number,
  roomBytes: number,
): Prompt {
  const system = systemText(rules(Math.floor(proseChars / 8)), situation);
  const notes = `# Notes so far\n${clip(situation.knowledge.prose, Math.floor(roomBytes / 4)) || "(none)"}`;
  const room = Math.max(500, roomBytes - byteSize([system, notes]));
  // Long entries are shortened first, so that every turn is at least mentioned.
  let turns = entries.map(asText);
  for (let each = room; each >= 100 && byteSize(turns) > room; each = Math.floor(each / 2)) {
    turns = turns.map((turn) => clip(turn, each));
  }
  const user = sections(notes, `# Turns\n${clip(turns.join("\n"), room)}`, "Write the new notes.");
  return { system, messages: [userSays(user)], tools: [] };
}

function asText(entry: Entry): string {
  if (entry.kind !== "reply") return `[${entry.kind === "note" ? "note" : `result of ${entry.tool}`}] ${entry.text}`;
  return `[agent] ${[entry.text, ...entry.calls.map(({ name, args }) => `${name} ${args}`)].join("\n").trim()}`;
}

/**
 * Replaces the summary when the summarizer fails: the old notes, then the start of each entry. The oldest entries are
 * cut first.
 */
export function digestOf(prose: string, entries: Entry[], proseChars: number): string {
  const lines = entries.map((entry) => oneLine(asText(entry), 160)).join("\n");
  return clip(sections(prose, lines.slice(-Math.floor(proseChars / 2))), proseChars);
}
