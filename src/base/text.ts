import { createHash } from "node:crypto";
import { stripVTControlCharacters } from "node:util";
import { closest } from "fastest-levenshtein";

/** Shortens text to at most `max` characters by taking out its middle: failures show at both ends of an output. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  const gap = "\n[…]\n";
  const room = Math.max(0, max - gap.length);
  const head = Math.ceil(room / 2);
  return `${text.slice(0, head)}${gap}${text.slice(text.length - (room - head))}`.slice(0, max).toWellFormed();
}

export function oneLine(text: string, max = 100): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length <= max ? line : `${line.slice(0, max - 1).toWellFormed()}…`;
}

/** A code span of Markdown, whose fence is longer than any run of backticks in it. */
export function code(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  const fence = "`".repeat(longest + 1);
  return longest > 0 ? `${fence} ${text} ${fence}` : fence + text + fence;
}

/** Lists the first `max` items and counts the rest, as in "a, b, c and 4 more". */
export function listSome(items: readonly string[], max = 8): string {
  const shown = items.slice(0, max).join(", ");
  return items.length > max ? `${shown} and ${items.length - max} more` : shown;
}

/** Suggests the closest name, as ' The nearest is "…".'. Returns "" if there are no names. */
export const nearest = (name: string, names: readonly string[]): string =>
  names.length > 0 ? ` The nearest is "${closest(name, names)}".` : "";

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Text that cannot move a terminal's cursor, retitle its window or reorder what it shows. */
export function inert(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/\r\n/g, "\n")
    .replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "\ufffd")
    .toWellFormed();
}

/** Quotes text, if necessary, so that a POSIX shell reads it as one word. */
export function shellWord(text: string): string {
  return /^[\w./:@%+=,-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Replaces lone surrogates, which strict JSON parsers reject. `JSON.stringify` escapes only the lone ones. */
export function withoutLoneSurrogates(json: string): string {
  return json.includes("\\ud")
    ? json.replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, (found) => (found.length === 2 ? found : "\ufffd"))
    : json;
}

/** JSON in which every string is well-formed Unicode. */
export function wellFormedJson(value: unknown, indent?: number): string {
  return withoutLoneSurrogates(JSON.stringify(value, undefined, indent));
}

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url");
}

/** Text that a Postgres `text` or `jsonb` value can hold. */
export function storable(text: string): string {
  return text.replaceAll("\0", "\ufffd").toWellFormed();
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item) =>
    item?.constructor === Object ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

export const sameJson = (a: unknown, b: unknown): boolean => canonicalJson(a) === canonicalJson(b);

/** JSON that a `jsonb` value can hold. */
export function storableJson(value: unknown): string {
  return JSON.stringify(value, (_key, item) => {
    if (item?.constructor !== Object) return typeof item === "string" ? storable(item) : item;
    return Object.fromEntries(Object.entries(item).map(([key, field]) => [storable(key), field]));
  });
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return plural(bytes, "byte");
  if (bytes >= 1024 ** 3) return `${Number((bytes / 1024 ** 3).toFixed(1))} GB`;
  return bytes < 1024 ** 2 ? `${Math.round(bytes / 1024)} KB` : `${Number((bytes / 1024 ** 2).toFixed(1))} MB`;
}

/** Matches a line of output that looks like an error, which a reader must not miss. */
export const SOUNDS_BAD = /\b(\w*error|\w*exception|ERR!?|fail(ed|ure|s)?|fatal|panic(ked)?|traceback|not ok)\b|[✖✗]/i;

export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
