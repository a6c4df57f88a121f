import { createHash } from "node:crypto";
import { messageOf } from "../base/errors.js";

const MAX_PAGES = 2000;
/** This many PDFs are cached, because each is read a few pages at a time, and cited again and again. */
const KEPT_DOCUMENTS = 8;
const kept = new Map<string, string[]>();

/** Papers set in TeX's bitmap fonts carry no Unicode, and these come out as control characters. */
const TEX_CODES: Record<number, string> = {
  16: "“",
  17: "”",
  21: "–",
  22: "—",
  27: "ff",
  28: "fi",
  29: "fl",
  30: "ffi",
  31: "ffl",
};

export const isPdf = (bytes: Buffer): boolean => bytes.subarray(0, 5).toString() === "%PDF-";

/** The text of each page. A scanned page has none. */
async function pdfPages(bytes: Buffer, name: string): Promise<string[]> {
  const key = createHash("sha256").update(bytes).digest("hex");
  const pages =
    kept.get(key) ??
    (await extract(bytes).catch((error) => {
      throw new Error(`${name} cannot be read as a PDF: ${messageOf(error)}`);
    }));
  kept.delete(key);
  kept.set(key, pages);
  for (const old of [...kept.keys()].slice(0, -KEPT_DOCUMENTS)) kept.delete(old);
  return pages;
}

/** Returns the text of each page with the page's number above it. */
export async function markedPages(bytes: Buffer, name: string): Promise<string[]> {
  return (await pdfPages(bytes, name)).map((page, index) => `[Page ${index + 1}]\n${page || "[It has no text.]"}\n`);
}

async function extract(bytes: Buffer): Promise<string[]> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  // The parser's warnings are turned off, as they would go to standard output.
  const document = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 });
  try {
    if (document.numPages > MAX_PAGES) throw new Error(`it has more than ${MAX_PAGES} pages`);
    return (await extractText(document)).text.map((page) =>
      page.replace(/[^\P{Cc}\n\t]/gu, (code) => TEX_CODES[code.charCodeAt(0)] ?? ""),
    );
  } finally {
    await document.loadingTask.destroy();
  }
}

/** Returns the pages of a PDF or a text file. In a text file, a form feed starts a page. */
export async function pagesOf(bytes: Buffer, name: string): Promise<string[]> {
  return isPdf(bytes) ? pdfPages(bytes, name) : new TextDecoder().decode(bytes).split("\f");
}
