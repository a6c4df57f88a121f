// Prompt caching. A prompt is a list of blocks, and a cache entry is the hash of its blocks up to some point.
// Entries never expire.
import { createHash } from "node:crypto";
import { tokensOf } from "./billing.js";

const MINIMUM_TOKENS = 1024;

export const UNCACHED = { cached: 0, written: 0 };

export const hashOf = (before, text) => createHash("sha1").update(before).update(text).digest("base64");

/**
 * For each block, the hash and size of the prompt up to its end, and whether it carries a cache mark.
 * @param scope What else must be equal for a cache hit, such as the model.
 * @param mark The name of the field that marks a breakpoint. It is no part of the content.
 */
export function prefixesOf(scope, blocks, mark) {
  let hash = JSON.stringify(scope);
  let tokens = 0;
  const prefixes = blocks.map((block) => {
    let marked = false;
    const text = JSON.stringify(block, (name, value) => {
      if (name !== mark) return value;
      marked ||= value !== null;
    });
    hash = hashOf(hash, text);
    tokens += tokensOf(text);
    return { hash, tokens, marked };
  });
  return { prefixes, tokens };
}

export class PromptCache {
  #entries = new Set();

  /** Caching that needs no marks and charges nothing to write: any prefix seen before is a hit. */
  implicit(prefixes) {
    const cacheable = prefixes.filter(({ tokens }) => tokens >= MINIMUM_TOKENS);
    const cached = cacheable.findLast(({ hash }) => this.#entries.has(hash))?.tokens ?? 0;
    for (const { hash } of cacheable) this.#entries.add(hash);
    return { cached, written: 0 };
  }

  /**
   * Caching that writes only at marked blocks. Each mark looks for an earlier write at `lookBack` blocks, its own
   * being the first. With `automatic`, the last block counts as marked.
   */
  atBreakpoints(prefixes, { lookBack, automatic }) {
    const marks = prefixes.flatMap(({ marked, tokens }, index) =>
      (marked || (automatic && index === prefixes.length - 1)) && tokens >= MINIMUM_TOKENS ? [index] : [],
    );
    if (marks.length === 0) return UNCACHED;
    const hits = marks.map((index) => {
      const reach = prefixes.slice(Math.max(0, index + 1 - lookBack), index + 1);
      return reach.findLast(({ hash }) => this.#entries.has(hash))?.tokens ?? 0;
    });
    for (const index of marks) this.#entries.add(prefixes[index].hash);
    const cached = Math.max(...hits);
    return { cached, written: prefixes[marks.at(-1)].tokens - cached };
  }
}
