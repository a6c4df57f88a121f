import { closeSync, openSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { isWithin, statusIn } from "../base/paths.js";
import { timeLimit } from "../base/signals.js";
import { listSome, oneLine } from "../base/text.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import { isBinary, isUtf16 } from "./file-kind.js";
import { findToRead } from "./find-file.js";
import { BadPattern, type FoundLine, filesUnder, searchIn } from "./ripgrep.js";
import { done, type ToolContext, tool } from "./tool.js";

const MAX_OUTPUT_CHARS = 1_000_000;
const TIME_LIMIT_MS = 60_000;
/** A longer line is cut to this many characters around its hit. */
const SNIPPET_CHARS = 300;
const NOTHING = "No lines match. This looks inside files, and not at their names.";

type Source = Parameters<typeof searchIn>[0] & {
  /** What to call the one file or text that is searched, if not by its path. */
  name?: string;
  /** The folder of the workspace that is searched, if what git ignores in it is left out. */
  skipsIgnoredIn?: string;
};

export const searchFilesTool = tool({
  name: "search_files",
  description:
    "Find lines that contain some text. If none does, it is tried as a regular expression. Files that git ignores are searched only if `path` names them.",
  effect: "read",
  schema: z.object({
    query: z.string().min(1).max(1000),
    path: z.string().optional().describe("A file, a folder or a result's handle"),
    context: z.int().nonnegative().max(100).optional().describe("Lines to show around each hit"),
    case_sensitive: z.boolean().optional(),
  }),
  async run({ query, path = ".", context: around = 0, case_sensitive }, context) {
    const signal = AbortSignal.any([context.signal, timeLimit(TIME_LIMIT_MS)]);
    const source = await sourceAt(path, context);
    const flags = [`--context=${around}`, case_sensitive ? "--case-sensitive" : "--ignore-case", `--regexp=${query}`];
    if (query.includes("\n")) flags.push("--multiline");
    const search = (syntax: string) => show(searchIn(source, [syntax, ...flags], signal), source, around > 0);

    const found = (await search("--fixed-strings")) || (await search("--engine=auto").catch(explainBadPattern));
    context.signal.throwIfAborted();
    if (signal.aborted || found.length > MAX_OUTPUT_CHARS)
      return done(`${found}\n[The search was cut short. Narrow it.]`);
    return done(found || NOTHING + (await whatWasSkipped(context.workspace, source)));
  },
});

async function sourceAt(path: string, context: ToolContext): Promise<Source> {
  const { workspace, signal } = context;
  const cwd = workspace.folder;
  const found = await findToRead(path, context);
  if ("stored" in found) return { cwd, input: found.stored, name: path.trim() };
  const { absolute, inside } = found;
  const stats = statSync(absolute);
  if (stats.isFile()) return { cwd, files: [absolute], name: inside ?? path };
  if (!stats.isDirectory() || inside === undefined) throw new Error(`${path} is not a regular file.`);

  const listed = (await workspace.listFiles()).filter((file) => inside === "" || file.startsWith(`${inside}/`));
  // ripgrep would follow a link that it is given, and the link may lead out of the workspace.
  const statusOf = statusIn(cwd);
  if (listed.length > 0 || inside === "")
    return { cwd, files: listed.filter((file) => statusOf(file)?.isFile()), skipsIgnoredIn: inside };
  const isVisible = (file: string) =>
    !workspace.protection.hides(file) && !workspace.storage.hidden.some((own) => isWithin(`/${own}`, `/${file}`));
  return { cwd, files: (await filesUnder(cwd, inside, signal)).filter(isVisible) };
}

/** Formats results as grep does: `path:line:text` for a hit, and `path-line-text` for its context. */
async function show(lines: AsyncIterable<FoundLine>, { cwd, name, ...source }: Source, withContext: boolean) {
  let shown = "";
  let last: (FoundLine & { inBinary: boolean }) | undefined;
  for await (const found of lines) {
    const { path, line, column } = found;
    const isNewFile = path !== last?.path;
    const inBinary = isNewFile ? "files" in source && startsAsBinary(resolve(cwd, path)) : last?.inBinary === true;
    const mark = column === undefined ? "-" : ":";
    if (withContext && last && !inBinary && (isNewFile || line > last.line + 1)) shown += "--\n";
    if (!inBinary) shown += `${name ?? path}${mark}${line}${mark}${snippetOf(found)}\n`;
    else if (isNewFile) shown += `${name ?? path}: a binary file that matches\n`;
    last = { ...found, inBinary };
    if (shown.length > MAX_OUTPUT_CHARS) break;
  }
  return shown;
}

function startsAsBinary(file: string): boolean {
  const [descriptor, start] = [openSync(file, "r"), Buffer.alloc(8000)];
  const sample = start.subarray(0, readSync(descriptor, start));
  closeSync(descriptor);
  // ripgrep reads UTF-16 by its BOM.
  return isBinary(sample) && !isUtf16(sample);
}

function snippetOf({ text, column = 1 }: FoundLine): string {
  if (text.length <= SNIPPET_CHARS) return text;
  const hit = Buffer.from(text).toString("utf8", 0, column - 1).length;
  const start = Math.max(0, hit - SNIPPET_CHARS / 3);
  const end = start + SNIPPET_CHARS;
  return `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${end < text.length ? "…" : ""}`;
}

function explainBadPattern(error: unknown): string {
  if (!(error instanceof BadPattern)) throw error;
  const problem = /^error: (.*)/m.exec(error.message)?.[1] ?? error.message;
  return `${NOTHING} As a regular expression it is not valid: ${oneLine(problem, 200)}.`;
}

async function whatWasSkipped(
  { storage, protection }: HeldCheckout,
  { skipsIgnoredIn: folder }: Source,
): Promise<string> {
  if (folder === undefined) return "";
  const skipped = (await storage.snapshots.coverage.ignored()).filter(
    (path) => isWithin(`/${folder}`, `/${path}`) && !protection.hides(path.replace(/\/$/, "")),
  );
  if (skipped.length === 0) return "";
  return ` Git ignores these, so they were not searched: ${listSome(skipped)}. To search one, give it as path.`;
}
