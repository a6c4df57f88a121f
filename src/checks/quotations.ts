/* Finding quotations in prose, and in the pages that they cite. */

export interface Quotation {
  text: string;
  /** Absent if nothing that looks like a citation follows the quotation. */
  cited?: { source: string; first?: number; last?: number };
}

/** A shorter passage in quotation marks counts as a title or a term, unless it is cited. */
const MIN_UNCITED_WORDS = 8;
const QUOTED = /"([^"]+)"|“([^“”]+)”|„([^„“]+)“|«([^«»]+)»/g;
/** A file's name may have brackets of its own, as in "Smith (2020).pdf". */
const IN_BRACKETS = /[([]((?:[^()[\]]|[([][^()[\]]{0,100}[)\]]){1,300})[)\]]/.source;
const BRACKETED = new RegExp(`^[*_\\s.,;:]*${IN_BRACKETS}`);
const ENDING = new RegExp(`${IN_BRACKETS}\\.?$|\\n(?:—|–|--)\\s*(.{1,300})$`);
const PAGES = /(?:[,;\s]+(?:pp?\.?|pages?)\s*|#page=|:\s*)(\d+)(?:\s*[-–—]+\s*(\d+))?\.?$/i;

function readCitation(written: string): Quotation["cited"] {
  const text = written.replace(/[`*]/g, "").trim();
  const pages = PAGES.exec(text);
  const source = text.slice(0, pages?.index).replace(/^@/, "").trim();
  if (pages) return { source, first: Number(pages[1]), last: Number(pages[2] ?? pages[1]) };
  return /\.[a-z]{2,4}$/i.test(source) ? { source } : undefined;
}

/** `"words" (paper.pdf, p. 3)` in any kind of marks and brackets, or a block quotation that ends in its citation. */
export function quotationsIn(markdown: string): Quotation[] {
  const prose = markdown.replace(/\r\n?/g, "\n").replace(/^```.*?^```/gms, "");
  return prose.split(/\n[ \t]*\n|\n(?=[ \t]*(?:[-*+]|\d+\.|#+) )|(?<=^[^>\n].*)\n(?=>)/m).flatMap((block) => {
    const paragraph = block.replace(/^[ \t]*> ?/gm, "").trim();
    if (/^\s*>/.test(block) && !/^[*_]*["“„«]/.test(paragraph)) return blockQuotation(paragraph);
    return [...paragraph.matchAll(QUOTED)].flatMap((match) => {
      const text = match.slice(1).join("");
      const rest = paragraph.slice(match.index + match[0].length);
      const cited = readCitation((BRACKETED.exec(rest) ?? /^\s*(?:—|–|--)\s*(.{1,300})/.exec(rest))?.[1] ?? "");
      return cited || text.split(/\s+/).length >= MIN_UNCITED_WORDS ? { text, cited } : [];
    });
  });
}

function blockQuotation(paragraph: string): Quotation {
  const ending = ENDING.exec(paragraph);
  const cited = readCitation(ending?.[1] ?? ending?.[2] ?? "");
  return { text: cited ? paragraph.slice(0, ending?.index).trim() : paragraph, cited };
}

/** A number keeps its sign and decimal point. It is a separate word, because a footnote's mark touches the text. */
const NUMBER = /(?:(?<![\p{L}\p{N}-])-)?\p{N}+(?:[.,]\d+)*/u;
/** In scripts without spaces, a quotation may begin at any letter. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]/u;
const WORD = new RegExp(`${NUMBER.source}|${UNSPACED.source}|(?:(?!${UNSPACED.source})\\p{L})+`, "gu");

/**
 * Reduces text to its letters and digits, and records where its words begin and end. Typesetting can change everything
 * else: spaces, hyphens at the ends of lines, ligatures, accents and the shapes of punctuation marks.
 */
export function letters(text: string): { run: string; edges: Set<number> } {
  const plain = text
    .replace(/[¨´`ˆ˜¯˘˙¸˝ˇ]/g, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[−–]/g, "-")
    .toLowerCase();
  let run = "";
  const edges = new Set([0]);
  for (const word of plain.match(WORD) ?? []) {
    run += word;
    edges.add(run.length);
  }
  return { run, edges };
}

/** Where the quotation begins in the page, or -1. Its parts, between ellipses or brackets, must come in their order. */
export function locate(quotation: string, page: ReturnType<typeof letters>): number {
  const parts = quotation
    .split(/…|\.\s?\.\s?\.|\[[^\]]*\]/)
    .map((part) => letters(part).run)
    .filter(Boolean);
  // A quotation with brackets, such as "[T]he" or "run[s]", may have parts that begin or end inside a word.
  const whole = (from: number, length: number) =>
    quotation.includes("[") || (page.edges.has(from) && page.edges.has(from + length));
  let start = -1;
  let from = 0;
  for (const part of parts) {
    let at = page.run.indexOf(part, from);
    while (at !== -1 && !whole(at, part.length)) at = page.run.indexOf(part, at + 1);
    if (at === -1) return -1;
    if (start === -1) start = at;
    from = at + part.length;
  }
  return start;
}
