import { clip, oneLine, SOUNDS_BAD } from "../base/text.js";

const HANDLE = /^result:(\d{1,15})$/;
/** Stored lines are wrapped at this length, so that paging by line reaches every character. */
const LINE_CHARS = 300;
/** The share of a shortened text that errors from its middle may take. */
const ERRORS_SHARE = 0.25;

export const handleNumber = (path: string): number | undefined => Number(HANDLE.exec(path.trim())?.[1]) || undefined;

/** Returns short text as it is. Long text is stored, and shown as its head, its tail, its errors and a handle. */
export async function behindHandle(text: string, maxChars: number, save: (text: string) => Promise<number>) {
  if (text.length <= maxChars) return text;
  const wrapped = text.replace(new RegExp(`[^\\n]{1,${LINE_CHARS}}\\n?`, "gu"), (line) =>
    line.endsWith("\n") ? line : `${line}\n`,
  );
  const lines = wrapped.split("\n").slice(0, -1);
  const footer = `\n[Shortened. To page through all ${lines.length} lines, call read_file with path "result:${await save(wrapped)}".]`;
  const errorChars = Math.floor(maxChars * ERRORS_SHARE);
  const errors = errorsAmong(lines, clip(text, maxChars - footer.length - errorChars), errorChars);
  return clip(text, maxChars - footer.length - errors.length) + errors + footer;
}

/** Lists the first lines that look like errors and are not otherwise shown, with their line numbers. */
function errorsAmong(lines: string[], shown: string, maxChars: number): string {
  const heading = "\n[From the part that is left out, by line:]";
  let list = "";
  for (const [index, line] of lines.entries()) {
    if (!SOUNDS_BAD.test(line) || shown.includes(line)) continue;
    const entry = `\n${index + 1}: ${oneLine(line, 200)}`;
    if (heading.length + list.length + entry.length > maxChars) break;
    list += entry;
  }
  return list && heading + list;
}
