import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { z } from "zod";
import { plural } from "../base/text.js";
import { isPdf, markedPages } from "../checkout/pdf.js";
import { readRegularFile } from "../checkout/read.js";
import { isBinary, kindOf } from "./file-kind.js";
import { findToRead } from "./find-file.js";
import { done, type ToolContext, type ToolResult, tool } from "./tool.js";

/** Room for the lines that say how to go on, and that the file is not UTF-8. */
const FOOTER_CHARS = 200;

export const readFileTool = tool({
  name: "read_file",
  description:
    "Read a text file, a picture, a PDF, or a stored result by its handle. Long files come a part at a time.",
  effect: "read",
  schema: z.object({
    path: z.string(),
    offset: z.int().nonnegative().optional().describe("First line, or page of a PDF, counted from 1"),
    limit: z.int().positive().optional().describe("Number of lines or pages. Leave it out to read all"),
  }),
  async run({ path, offset, limit = Number.POSITIVE_INFINITY }, context) {
    const { bytes, isStored } = await load(path, context);
    if (bytes.length === 0) return done("[The file is empty.]");
    if (!isStored && !isPdf(bytes) && isBinary(bytes)) return describeBinary(path, bytes);
    const [unit, lines] = isPdf(bytes)
      ? ["Page", await markedPages(bytes, path)]
      : ["Line", bytes.toString().split(/(?<=\n)/)];
    const first = Math.max(1, offset ?? 1);
    if (first > lines.length) throw new Error(`${path} has only ${plural(lines.length, unit.toLowerCase())}.`);

    // The first line is always included. If it is too long for a page, it gets a handle like any long result.
    let page = lines[first - 1] ?? "";
    let last = first;
    for (const line of lines.slice(first, first - 1 + limit)) {
      if (page.length + line.length > context.pageChars - FOOTER_CHARS) break;
      page += line;
      last++;
    }
    const more =
      last < lines.length ? `[${unit}s ${first}-${last} of ${lines.length}. Go on with offset ${last + 1}.]` : "";
    const encoding =
      isPdf(bytes) || isUtf8(bytes) ? "" : "\n[This file is not UTF-8. Each \ufffd stands for bytes that are not.]";
    return { ...done(page + more + encoding), isPage: true };
  },
});

async function load(path: string, context: ToolContext): Promise<{ bytes: Buffer; isStored?: boolean }> {
  const found = await findToRead(path, context);
  if ("stored" in found) return { bytes: Buffer.from(found.stored), isStored: true };
  if (found.inside !== undefined && statSync(found.absolute).isDirectory())
    throw new Error(`${path} is a folder. To see what it holds, call list_files.`);
  return { bytes: readRegularFile(found.absolute, path) };
}

async function describeBinary(path: string, bytes: Buffer): Promise<ToolResult> {
  const { isPicture, description } = await kindOf(bytes);
  if (isPicture) return { ...done(`${path} is a picture (${description}).`), pictures: [bytes] };
  return done(`${path} is a binary file (${description}), and is not shown. Use a command that knows its format.`);
}
