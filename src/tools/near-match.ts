import { distance } from "fastest-levenshtein";

/** Only this many of the likeliest passages are compared in detail, and only this much of each. */
const CANDIDATES = 20;
const COMPARED_CHARS = 2000;
/** A passage that differs in more than this share of its characters is no near match. */
const MOST_DIFFERENT = 0.5;

const squeezed = (text: string) => text.replace(/\s+/g, " ").trim().slice(0, COMPARED_CHARS);
const wordsOf = (text: string) => text.match(/[\p{L}\p{N}_]+|\S/gu) ?? [];

/** Finds the lines of a text that most resemble a passage that the text lacks. `line` counts from 1. */
export function nearMatch(text: string, passage: string): { line: number; text: string } | undefined {
  const lines = text.split(/\r?\n/);
  const height = passage.trim().split("\n").length;
  const wanted = new Set(wordsOf(passage));
  // Prefix sums score each position in constant time, by how much of its text consists of the passage's words.
  const sums = [0];
  for (const line of lines) {
    const words = wordsOf(line.slice(0, COMPARED_CHARS));
    const score = words.reduce((sum, word) => sum + (wanted.has(word) ? word.length : -word.length / 4), 0);
    sums.push((sums.at(-1) ?? 0) + score);
  }
  const scoreAt = (start: number) => (sums[Math.min(lines.length, start + height)] ?? 0) - (sums[start] ?? 0);
  const target = squeezed(passage);
  const [best] = [...lines.keys()]
    .sort((a, b) => scoreAt(b) - scoreAt(a))
    .slice(0, CANDIDATES)
    .map((start) => {
      const found = lines.slice(start, start + height).join("\n");
      // The passage may cover only part of its lines, so their extra text barely counts as a difference.
      const surplus = Math.max(0, squeezed(found).length - target.length);
      const apart = distance(squeezed(found), target) - surplus * 0.9;
      return { line: start + 1, text: found, apart };
    })
    .sort((a, b) => a.apart - b.apart);
  return best && best.apart <= target.length * MOST_DIFFERENT ? { line: best.line, text: best.text } : undefined;
}
