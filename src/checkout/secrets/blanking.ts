import { escapeRegExp } from "../../base/text.js";
import type { Secret } from "./values.js";

/** A short value or a plain word could be ordinary text, so it is blanked only where it follows its lead. */
const MAY_BE_ORDINARY = /^(.{0,7}|[a-z]{0,11})$/;

/** A search result shows only a part of a long line, so a long value is also blanked piece by piece. */
const LONG_CHARS = 100;
const PIECE = /.{32}/g;

/** The texts by which a secret may show, each with what to put in its place. */
export function replacementsFor({ name, value, lead }: Secret): [string, string][] {
  const standIn = `[secret ${name}]`;
  // This holds for any value, or a shorter reading of the same line would match first and leave the rest showing.
  const afterLead: [string, string][] = lead ? [[lead + value, lead + standIn]] : [];
  // Tools print a value of several lines one line at a time. The frame around a key is no secret.
  const lines = value.split("\n").map((line) => line.trim());
  const parts = lines.flatMap((line) => [line, ...(line.length > LONG_CHARS ? (line.match(PIECE) ?? []) : [])]);
  const inJson = JSON.stringify(value).slice(1, -1);
  const anywhere = [value, inJson, ...parts]
    .filter((text) => !MAY_BE_ORDINARY.test(text) && !/^-----[A-Z0-9 ]+-----$/.test(text))
    .map((text): [string, string] => [text, standIn]);
  return [...afterLead, ...anywhere];
}

/** Makes all the replacements in one pass, the longest first, so that no stand-in is blanked in its turn. */
export function blanker(replacements: ReadonlyMap<string, string>): (text: string) => string {
  if (replacements.size === 0) return (text) => text;
  const longestFirst = [...replacements.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map(escapeRegExp).join("|"), "g");
  return (text) => text.replace(pattern, (found) => replacements.get(found) ?? found);
}
