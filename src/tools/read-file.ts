import { isUtf8 } from "node:buffer";
import { z } from "zod";
import { plural } from "../base/text.js";
import { inSkill } from "../memory/guidance.js";
import { isPdf, pdfPages } from "../workspace/pdf.js";
import { readRegularFile } from "../workspace/read.js";
import { handleNumber } from "./handles.js";
import { done, type ToolContext, tool } from "./tool.js";

/** Room for the line that says how to go on. */
const FOOTER_CHARS = 100;

export const readFileTool = tool({
  name: "read_file",
  description: "Read a text file, a PDF, or a stored result by its handle. Long files come a part at a time.",
  effect: "read",
  schema: z.object({
    path: z.string(),
    offset: z.int().nonnegative().optional().describe("First line, or page of a PDF, counted from 1"),
    limit: z.int().positive().optional().describe("Number of lines or pages. Leave it out to read all"),
  }),
  async run({ path, offset, limit = Number.POSITIVE_INFINITY }, context) {
    const bytes = await load(path, context);
    if (bytes.length === 0) return done("[The file is empty.]");
    const [unit, lines] = isPdf(bytes)
      ? [
          "Page",
          (await pdfPages(bytes, path)).map((page, index) => `[Page ${index + 1}]\n${page || "[It has no text.]"}\n`),
        ]
      : ["Line", bytes.toString().split(/(?<=\n)/)];
    const first = Math.max(1, offset ?? 1);
    if (first > lines.length) throw new Error(`${path} has only ${plural(lines.length, unit.toLowerCase())}.`);

    // One line always goes in. If it is too long for a page, it ends up behind a handle like any long result.
    let page = lines[first - 1] ?? "";
    let last = first;
    for (const line of lines.slice(first, first - 1 + limit)) {
      if (page.length + line.length > context.maxChars - FOOTER_CHARS) break;
      page += line;
      last++;
    }
    const more =
      last < lines.length ? `[${unit}s ${first}-${last} of ${lines.length}. Go on with offset ${last + 1}.]` : "";
    const encoding =
      isPdf(bytes) || isUtf8(bytes) ? "" : "\n[This file is not UTF-8. Each \ufffd stands for bytes that are not.]";
    return done(page + more + encoding);
  },
});

async function load(path: string, context: ToolContext): Promise<Buffer> {
  const handle = handleNumber(path);
  if (handle !== undefined) {
    const output = await context.readOutput(handle);
    if (output === undefined) throw new Error(`There is no stored result ${path}.`);
    return Buffer.from(output);
  }
  const { absolute } = await (inSkill(context.skills, path) ?? context.workspace.resolve(path));
  return readRegularFile(absolute, path);
}
