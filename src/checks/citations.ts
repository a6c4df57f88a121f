import { basename, parse } from "node:path";
import { filesMatching } from "../base/globs.js";
import { listSome, oneLine, plural } from "../base/text.js";
import { type CheckContext, type CheckOutcome, failed, PASSED } from "../check-results/outcome.js";
import { pagesOf } from "../checkout/pdf.js";
import { readRegularFile } from "../checkout/read.js";
import type { Check } from "../job/checks.js";
import { letters, locate, type Quotation, quotationsIn } from "./quotations.js";

const FORM = 'Write each like "exact words" (name.pdf, p. 3).';
const MAX_MISSES = 20;

type Pages = ReturnType<typeof letters>[];

export async function checkCitations(
  { file, sources }: NonNullable<Check["citations"]>,
  context: CheckContext,
): Promise<CheckOutcome> {
  const read = async (path: string) => readRegularFile((await context.resolve(path)).absolute, path);
  const quotations = quotationsIn(new TextDecoder().decode(await read(file)));
  if (quotations.length === 0) return failed(`${file} has no quotation. ${FORM}`);
  const { absolute: folder } = await context.resolve(".");
  const paths = (await filesMatching(folder, sources, context.resolve)).filter((path) => path !== file);
  const opened = new Map<string, Pages>();
  const pagesIn = async (path: string) => {
    const pages = opened.get(path) ?? (await pagesOf(await read(path), path)).map(letters);
    opened.set(path, pages);
    return pages;
  };

  const misses: string[] = [];
  for (const quotation of quotations) {
    context.signal?.throwIfAborted();
    const miss = await problemWithCitation(quotation, paths, pagesIn);
    if (miss && misses.push(`"${oneLine(quotation.text, 120)}" ${miss}`) === MAX_MISSES) break;
  }
  return misses.length === 0
    ? PASSED
    : failed([`Of ${plural(quotations.length, "quotation")} in ${file}, these do not hold:`, ...misses].join("\n"));
}

async function problemWithCitation(
  { text, cited }: Quotation,
  paths: string[],
  pagesIn: (path: string) => Promise<Pages>,
) {
  if (!cited) return `has no citation. ${FORM}`;
  const wanted = cited.source.toLowerCase().replace(/^\.\//, "");
  const named = paths.filter((path) =>
    [path, basename(path), parse(path).name].some((name) => name.toLowerCase() === wanted),
  );
  const [path, second] = named;
  if (path === undefined)
    return `cites "${cited.source}", which is not a source. There are: ${listSome(paths) || "none"}.`;
  if (second !== undefined) return `cites "${cited.source}", which could be ${listSome(named)}. Give the whole path.`;

  const pages = await pagesIn(path);
  const found = pagesWith(text, pages);
  const { first = 1, last = first } = cited;
  if (cited.first === undefined && pages.length > 1)
    return `cites no page.${found.length > 0 ? ` It is on p. ${found[0]}.` : ""}`;
  // A cited range counts only for its first two pages: a quotation may cross a page break, but must still name its
  // page.
  if (found.some((page) => page >= first && page <= Math.min(last, first + 1))) return undefined;
  const miss = `is not on p. ${first} of ${path}.`;
  if (found.length > 0) return `${miss} It is on p. ${listSome(found.map(String))}.`;
  for (const other of paths.filter((each) => each !== path)) {
    const [page] = pagesWith(text, await pagesIn(other).catch(() => []));
    if (page) return `${miss} It is on p. ${page} of ${other}.`;
  }
  return `${miss} ${nearest(text, pages)}`;
}

/** The pages on which a quotation begins. It may end on the following page. */
function pagesWith(text: string, pages: Pages): number[] {
  return pages.flatMap((page, index) => {
    if (locate(text, page) >= 0) return index + 1;
    const next = pages[index + 1];
    if (!next) return [];
    const { length } = page.run;
    const edges = { has: (at: number) => page.edges.has(at) || next.edges.has(at - length) } as Set<number>;
    const at = locate(text, { run: page.run + next.run, edges });
    return at >= 0 && at < length ? index + 1 : [];
  });
}

/** Says how many of a quotation's first words are in the source, which shows where it was changed. */
function nearest(text: string, pages: Pages): string {
  const words = text.split(/\s+/).slice(0, 60);
  for (let count = words.length - 1; count >= 4; count--) {
    const [page] = pagesWith(words.slice(0, count).join(" "), pages);
    if (page) return `Its first ${count} words are on p. ${page}, and from "${words[count]}" on it differs.`;
  }
  return pages.every(({ run }) => run === "")
    ? "That file has no text, as a scan has none."
    : "It is in none of the sources.";
}
