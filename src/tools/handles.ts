import { clip } from "../base/text.js";

const HANDLE = /^result:(\d{1,15})$/;
/** Stored lines are wrapped at this length, so that paging by line reaches every character. */
const LINE_CHARS = 300;

export const handleNumber = (path: string): number | undefined => Number(HANDLE.exec(path.trim())?.[1]) || undefined;

/** Returns short text as it is. Long text is stored, and shown as its head, its tail and a handle. */
export async function behindHandle(text: string, maxChars: number, save: (text: string) => Promise<number>) {
  if (text.length <= maxChars) return text;
  const wrapped = text.replace(new RegExp(`[^\\n]{1,${LINE_CHARS}}\\n?`, "gu"), (line) =>
    line.endsWith("\n") ? line : `${line}\n`,
  );
  const lines = wrapped.split("\n").length - 1;
  const footer = `\n[Shortened. To page through all ${lines} lines, call read_file with path "result:${await save(wrapped)}".]`;
  return clip(text, maxChars - footer.length) + footer;
}
