import type { Query } from "../db/database.js";
import type { Entry } from "../db/entries.js";
import { type Past, searchEntries } from "../db/search.js";

/** The entries of a branch that best match the text, each cut to the part that does. */
export async function searchBranch(query: Query, past: Past, text: string, charsEach: number): Promise<string[]> {
  return (await searchEntries(query, past, text)).map(({ at, body, words }) => {
    const entry: Entry = JSON.parse(body);
    const said =
      entry.kind === "reply"
        ? [entry.text, ...entry.calls.map(({ name, args }) => `${name} ${args}`)].join("\n")
        : entry.text;
    return `[${authorOf(entry)}, ${at.toISOString().slice(0, 19)}Z]\n${around(said.trim(), words, charsEach)}`;
  });
}

function authorOf(entry: Entry): string {
  if (entry.kind === "result") return `result of ${entry.tool}`;
  return entry.kind === "reply" ? entry.role : "note";
}

/** Cuts out the text around the rarest matching word. A stem can end differently from its word, as for "policy". */
function around(text: string, stems: string[], chars: number): string {
  if (text.length <= chars) return text;
  const lower = text.toLowerCase();
  const at =
    stems
      .flatMap((stem) => [stem, stem.slice(0, -1)])
      .map((stem) => lower.indexOf(stem))
      .find((index) => index >= 0) ?? 0;
  const from = Math.max(0, Math.min(at - Math.floor(chars / 3), text.length - chars));
  return `…${text.slice(from, from + chars).toWellFormed()}…`;
}
