import type { Entry, Picture } from "../db/entries.js";
import type { Job } from "../job/schema.js";
import { likelyTokens } from "./pictures.js";
import type { Model } from "./resolve.js";

/** How much of a prompt each part may take. All scale with the window, so that an 8k model still has room to work. */
export interface Sizes {
  /** Compaction starts above this. */
  limitTokens: number;
  /** No prompt can be longer than this. */
  ceilingTokens: number;
  resultChars: number;
  /** For a document that was asked for: a page of a file, a web page, or AGENTS.md. */
  documentChars: number;
  proseChars: number;
  receiptChars: number;
  deadEndChars: number;
}

export const MAX_RECEIPT_CHARS = 8000;

export function sizesFor(job: Job, model: Pick<Model, "window" | "maxOutputTokens">): Sizes {
  const limitTokens = Math.min(job.context.max_tokens, Math.floor(model.window * 0.6));
  const share = (fraction: number, max: number) => Math.min(max, Math.floor(limitTokens * BYTES_PER_TOKEN * fraction));
  return {
    limitTokens,
    ceilingTokens: model.window - model.maxOutputTokens,
    resultChars: Math.max(1000, share(0.14, 16_000)),
    documentChars: Math.max(1000, share(0.35, 200_000)),
    proseChars: share(0.12, 12_000),
    receiptChars: share(0.1, MAX_RECEIPT_CHARS),
    deadEndChars: share(0.06, 3000),
  };
}

/** A page takes at most half of the remaining room, because a reply may ask for several pages and all must fit. */
export function pageChars({ resultChars, documentChars, ceilingTokens }: Sizes, usedTokens: number): number {
  return Math.max(
    resultChars,
    Math.min(documentChars, Math.floor(((ceilingTokens - usedTokens) * BYTES_PER_TOKEN) / 2)),
  );
}

/**
 * Prose has about four bytes to a token, and code about three. A real tokenizer would need a table per model, and a
 * download.
 */
const BYTES_PER_TOKEN = 3;

const measured = new WeakMap<object, number>();

/** The size of a value as JSON. Sizes are cached, because a prompt is measured several times. */
export function byteSize(value: object): number {
  const bytes = measured.get(value) ?? Buffer.byteLength(JSON.stringify(value));
  measured.set(value, bytes);
  return bytes;
}

export const estimateTokens = (value: object): number => Math.ceil(byteSize(value) / BYTES_PER_TOKEN);

export const pictureTokens = (pictures: Picture[]): number =>
  pictures.reduce((sum, each) => sum + likelyTokens(each), 0);

export const picturesOf = (entry: Entry): Picture[] => (entry.kind === "result" && entry.pictures) || [];

export const tokensOfEntry = (entry: Entry): number => estimateTokens(entry) + pictureTokens(picturesOf(entry));
