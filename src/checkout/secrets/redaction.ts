import { escapeRegExp } from "../../base/text.js";
import type { Secret } from "./values.js";

/** A short value or a plain word could be ordinary text, so it is redacted only where it follows its `lead`. */
const MAY_BE_ORDINARY = /^(.{0,7}|[a-z]{0,11})$/;

/** A search result shows only a part of a long line, so a long value is also redacted piece by piece. */
const LONG_CHARS = 100;
const PIECE = /.{32}/g;

/** Returns each form in which a secret may appear, with its replacement. */
export function replacementsFor({ name, value, lead }: Secret): [string, string][] {
  const placeholder = `[secret ${name}]`;
  // Every value gets this rule, or a shorter parse of the same line would match first and leave the rest visible.
  const afterLead: [string, string][] = lead ? [[lead + value, lead + placeholder]] : [];
  // Tools print a multi-line value one line at a time. A key's BEGIN and END lines are not secret.
  const lines = value.split("\n").map((line) => line.trim());
  const parts = lines.flatMap((line) => [line, ...(line.length > LONG_CHARS ? (line.match(PIECE) ?? []) : [])]);
  const inJson = JSON.stringify(value).slice(1, -1);
  const anywhere = [value, inJson, ...parts]
    .filter((text) => !MAY_BE_ORDINARY.test(text) && !/^-----[A-Z0-9 ]+-----$/.test(text))
    .map((text): [string, string] => [text, placeholder]);
  return [...afterLead, ...anywhere];
}

/** Makes all the replacements in one pass, longest first, so that no placeholder is itself redacted. */
export function redactorOf(replacements: ReadonlyMap<string, string>): (text: string) => string {
  if (replacements.size === 0) return (text) => text;
  const longestFirst = [...replacements.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map(escapeRegExp).join("|"), "g");
  return (text) => text.replace(pattern, (found) => replacements.get(found) ?? found);
}
