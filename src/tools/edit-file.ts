import { isAscii, isUtf8 } from "node:buffer";
import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { clip, listSome, plural } from "../base/text.js";
import { readRegularFile } from "../checkout/read.js";
import { findInWorkspace } from "./find-file.js";
import { nearMatch } from "./near-match.js";
import { BOM, notUtf8, usualLineEnd, withLinesOf } from "./text-file.js";
import { done, tool } from "./tool.js";

export const editFileTool = tool({
  name: "edit_file",
  description: "Replace a passage of a file. old_text must match exactly, and only once unless replace_all is set.",
  effect: "file",
  schema: z.object({
    path: z.string(),
    old_text: z.string().min(1),
    new_text: z.string(),
    replace_all: z.boolean().optional(),
  }),
  async run({ path, old_text, new_text, replace_all }, { workspace }) {
    if (old_text === new_text) throw new Error("Nothing was changed, as new_text is the same as old_text.");
    const { absolute, inside } = await findInWorkspace(workspace, path);
    const file = readRegularFile(absolute, path);
    // ASCII is the same in nearly every other encoding, but not in UTF-16, which shows by its NULs.
    if (!isUtf8(file) && (file.includes(0) || !isAscii(Buffer.from(old_text + new_text))))
      throw notUtf8(path, "Edit only ASCII text in it, or use a command that knows its encoding, such as iconv.");
    const { edited, count } = splice(file, old_text, new_text, replace_all);
    await workspace.beforeWrite(inside);
    await writeFile(absolute, edited);
    return done(`Edited ${inside}${replace_all ? ` in ${plural(count, "place")}` : ""}.`);
  },
});

/** After a failed edit, a file up to this size is shown whole, which is cheaper than another read. */
const SHOWN_BYTES = 1000;
const NEAR_MATCH_CHARS = 2000;

/** Blanks and carriage returns at the end of a line, which models neither see nor reproduce. */
const LINE_END_NOISE = /(?<![ \t\r])[ \t\r]+(?=\n)/g;

type Span = [start: number, end: number];

/** Replaces the one occurrence of `oldText`, or all. Every other byte is kept, even those that are not valid UTF-8. */
export function splice(file: Buffer, oldText: string, newText: string, all = false): { edited: Buffer; count: number } {
  // In latin1 a character is a byte, so positions in the string are positions in the file.
  const bytes = file.toString("latin1");
  const asBytes = (text: string) => Buffer.from(text).toString("latin1");
  const wanted = asBytes(oldText);
  const exact = findAll(bytes, wanted, all);
  const loose = exact.length === 0 || all ? findLoosely(bytes, wanted, all) : [];
  const spans = loose.length > exact.length ? loose : exact;
  if (spans.length === 0) throw new Error(notFound(file, oldText));
  if (spans.length > 1 && !all) throw new Error(ambiguous(bytes, spans));

  const lineEnds = /\r?\n/g;
  const lastLineEnd = bytes.lastIndexOf("\n");
  const usual = usualLineEnd(bytes);
  let edited = "";
  let copied = 0;
  for (let [start, end] of spans) {
    if (start > copied && bytes[start] === "\n" && bytes[start - 1] === "\r") start--;
    if (bytes[end - 1] === "\r" && bytes[end] === "\n" && !newText.endsWith("\r")) end--;
    if (oldText.startsWith(BOM) && !newText.startsWith(BOM)) start += Buffer.byteLength(BOM);
    // New lines get the line ending of the line that they are inserted into.
    lineEnds.lastIndex = start;
    const lineEnd = newText.includes("\n") && start <= lastLineEnd ? lineEnds.exec(bytes)?.[0] : undefined;
    const unseen = spans === exact ? undefined : LINE_END_NOISE;
    edited +=
      bytes.slice(copied, start) + withLinesOf(bytes.slice(start, end), asBytes(newText), lineEnd ?? usual, unseen);
    copied = end;
  }
  return { edited: Buffer.from(edited + bytes.slice(copied), "latin1"), count: spans.length };
}

/** @param apart Leaves out an occurrence that overlaps the previous occurrence. */
function findAll(text: string, wanted: string, apart: boolean): Span[] {
  const spans: Span[] = [];
  for (let at = text.indexOf(wanted); at !== -1; at = text.indexOf(wanted, at + (apart ? wanted.length : 1)))
    spans.push([at, at + wanted.length]);
  return spans;
}

function findLoosely(text: string, wanted: string, apart: boolean): Span[] {
  const noises = text.matchAll(LINE_END_NOISE);
  let noise = noises.next().value;
  let skipped = 0;
  // Positions come in rising order, so the noise before each is added up in one pass.
  const inText = (position: number) => {
    for (; noise && noise.index < position + skipped; noise = noises.next().value) skipped += noise[0].length;
    return position + skipped;
  };
  const found = findAll(text.replace(LINE_END_NOISE, ""), wanted.replace(LINE_END_NOISE, ""), apart);
  return found.map(([start, end]) => [inText(start), inText(end)]);
}

function ambiguous(text: string, spans: Span[]): string {
  const shown = spans.slice(0, 10).map(([start]) => String(text.slice(0, start).split("\n").length));
  const lines = listSome([...shown, ...spans.slice(10).map(() => "")], 10);
  return `old_text occurs more than once: ${spans.length} times, at lines ${lines}. Include more of the lines around it, or set replace_all.`;
}

function notFound(file: Buffer, oldText: string): string {
  if (file.length === 0) return "old_text was not found, as the file is empty. Use write_file.";
  const near = nearMatch(file.toString(), oldText);
  if (near)
    return `old_text was not found. The nearest passage starts at line ${near.line}. Copy it exactly:\n${clip(near.text, NEAR_MATCH_CHARS)}`;
  const advice =
    file.length > SHOWN_BYTES ? "Read the file and copy the passage exactly." : `The file is now:\n${file}`;
  return `old_text was not found. ${advice}`;
}
