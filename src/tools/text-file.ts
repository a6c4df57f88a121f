import { diffArrays } from "diff";

/*
 * Models write plain line ends and no BOM, whatever they read. These functions give a model's text the line ends and
 * the BOM of the file that it goes into.
 */

export const BOM = "\ufeff";

/** Beyond this many changed lines, the search for unchanged lines gets slow, so all lines count as new. */
const MAX_CHANGED_LINES = 2000;

const linesOf = (text: string) => text.split(/(?<=\n)/);

/** The line end that most of a text's lines have. */
export function usualLineEnd(text: string): "\r\n" | "\n" {
  const count = (ending: string) => text.split(ending).length - 1;
  return count("\r\n") * 2 > count("\n") ? "\r\n" : "\n";
}

/**
 * Returns `written` with each unchanged line exactly as it is in `old`, and with `lineEnd` on each new line.
 * @param unseen Matches the characters to ignore when lines are compared.
 */
export function withLinesOf(old: string, written: string, lineEnd: string, unseen = /\r(?=\n)/): string {
  const [before, after] = [linesOf(old), linesOf(written)];
  const plain = (lines: string[]) => lines.map((line) => line.replace(unseen, ""));
  const asNew = (line: string) => line.replace(/(?<!\r)\n/, lineEnd);
  const parts = diffArrays(plain(before), plain(after), { maxEditLength: MAX_CHANGED_LINES });
  if (!parts) return after.map(asNew).join("");

  let result = "";
  for (const { count, added, removed } of parts) {
    const [former, latter] = [added ? [] : before.splice(0, count), removed ? [] : after.splice(0, count)];
    // A carriage return that the model wrote is deliberate, so it is kept.
    result += latter.map((line, index) => (line.endsWith("\r\n") ? line : (former[index] ?? asNew(line)))).join("");
  }
  return result;
}

/** Gives `written`, which replaces all of `old`, the BOM and the line ends of `old`. */
export function inFormOf(old: string, written: string): string {
  const bom = old.startsWith(BOM) || written.startsWith(BOM) ? BOM : "";
  const [before, after] = [old, written].map((text) => (text.startsWith(BOM) ? text.slice(1) : text)) as [
    string,
    string,
  ];
  return bom + (before.includes("\r\n") ? withLinesOf(before, after, usualLineEnd(before)) : after);
}

export const notUtf8 = (path: string, advice: string): Error =>
  new Error(`${path} is not UTF-8 text, and this would damage it, so nothing was changed. ${advice}`);
