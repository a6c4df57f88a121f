import { isAscii, isUtf8 } from "node:buffer";
import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { readRegularFile } from "../workspace/read.js";
import { BOM, notUtf8, usualLineEnd, withLinesOf } from "./text-file.js";
import { done, tool } from "./tool.js";

export const editFileTool = tool({
  name: "edit_file",
  description: "Replace one passage of a file. old_text must occur exactly once.",
  effect: "file",
  schema: z.object({ path: z.string(), old_text: z.string().min(1), new_text: z.string() }),
  async run({ path, old_text, new_text }, { workspace }) {
    if (old_text === new_text) throw new Error("Nothing was changed, as new_text is the same as old_text.");
    const { absolute, inside } = await workspace.resolve(path);
    const file = readRegularFile(absolute, path);
    // ASCII is the same in nearly every other encoding, but not in UTF-16, which shows by its NULs.
    if (!isUtf8(file) && (file.includes(0) || !isAscii(Buffer.from(old_text + new_text))))
      throw notUtf8(path, "Edit only ASCII text in it, or use a command that knows its encoding, such as iconv.");
    const edited = splice(file, old_text, new_text);
    await workspace.beforeWrite(inside);
    await writeFile(absolute, edited);
    return done(`Edited ${inside}.`);
  },
});

/** A file this short is cheaper to show than to have read again. */
const SHOWN_BYTES = 1000;

/** Blanks and carriage returns at the end of a line, which models neither see nor reproduce. */
const LINE_END_NOISE = /(?<![ \t\r])[ \t\r]+(?=\n)/g;

/** Replaces the one occurrence of `oldText`. Every byte outside it is kept, even those that are not valid UTF-8. */
export function splice(file: Buffer, oldText: string, newText: string): Buffer {
  // In latin1 a character is a byte, so positions in the string are positions in the file.
  const bytes = file.toString("latin1");
  const asBytes = (text: string) => Buffer.from(text).toString("latin1");
  const wanted = asBytes(oldText);
  const exact = findOnce(bytes, wanted);
  let [start, end] = exact ?? findLoosely(bytes, wanted) ?? [];
  if (start === undefined || end === undefined) {
    if (file.length === 0) throw new Error("old_text was not found, as the file is empty. Use write_file.");
    const advice =
      file.length > SHOWN_BYTES ? "Read the file and copy the passage exactly." : `The file is now:\n${file}`;
    throw new Error(`old_text was not found. ${advice}`);
  }
  if (bytes[start] === "\n" && bytes[start - 1] === "\r") start--;
  if (bytes[end - 1] === "\r" && bytes[end] === "\n" && !newText.endsWith("\r")) end--;
  if (oldText.startsWith(BOM) && !newText.startsWith(BOM)) start += Buffer.byteLength(BOM);
  // New lines end as the line does that they go into.
  const lineEnd = /\r?\n/.exec(bytes.slice(start))?.[0] ?? usualLineEnd(bytes);
  const replacement = withLinesOf(
    bytes.slice(start, end),
    asBytes(newText),
    lineEnd,
    exact ? undefined : LINE_END_NOISE,
  );
  return Buffer.concat([file.subarray(0, start), Buffer.from(replacement, "latin1"), file.subarray(end)]);
}

function findOnce(text: string, wanted: string): [number, number] | undefined {
  const start = text.indexOf(wanted);
  if (start === -1) return undefined;
  if (text.includes(wanted, start + 1)) {
    throw new Error("old_text occurs more than once. Include more of the lines around it.");
  }
  return [start, start + wanted.length];
}

function findLoosely(text: string, wanted: string): [number, number] | undefined {
  const found = findOnce(text.replace(LINE_END_NOISE, ""), wanted.replace(LINE_END_NOISE, ""));
  if (!found) return undefined;
  let [start, end] = found;
  for (const { index, 0: noise } of text.matchAll(LINE_END_NOISE)) {
    if (index < start) start += noise.length;
    if (index < end) end += noise.length;
  }
  return [start, end];
}
