import stripJsonComments from "strip-json-comments";
import { type Document, isMap, isScalar, LineCounter, parseDocument, Scalar, visit } from "yaml";
import { UsageError } from "../base/errors.js";
import { oneLine, parseJson } from "../base/text.js";
import { LIMITS } from "./limits.js";

/* Reads YAML or JSON as people save and paste it. Repairs preserve line numbers, so that error messages are right. */

export interface Source {
  document: Document;
  /** The file and the line, ready to begin a message. */
  at(offset: number): string;
}

const NO_BREAK_SPACE = "\u00a0";
const FENCED = /^(\s*)(`{3,}|~{3,})[\w ]*(\n.*\n)\2\s*$/s;
/** Web pages and chat programs put no-break spaces where the syntax needs plain ones. */
const SPACES_IN_SYNTAX = /(?<=^|[-:,[{])[ \u00a0]+|(?<![ \u00a0])[ \u00a0]+(?=[:,\]}])/gm;

export function parseSource(written: string, file: string): Source {
  let text = withoutJsonComments(
    written
      .replace(/^\ufeff/, "")
      .replace(/\r\n?/g, "\n")
      .replace(FENCED, "$1$3"),
  );
  let source = parse(text, file);
  if (text.includes(NO_BREAK_SPACE) && isBrokenBySpaces(source.document)) {
    text = withoutJsonComments(text.replace(SPACES_IN_SYNTAX, (spaces) => " ".repeat(spaces.length)));
    source = parse(text, file);
  }
  const [syntax] = source.document.errors;
  if (syntax) {
    const [offset] = syntax.pos;
    const line = text
      .slice(text.lastIndexOf("\n", offset - 1) + 1)
      .split("\n", 1)
      .join();
    const shown = oneLine(line.replaceAll(NO_BREAK_SPACE, "<no-break space>"));
    throw new UsageError(`${source.at(offset)}${causeIn(text) ?? syntax.message}${shown && `, at: ${shown}`}`);
  }
  checkKeys(source);
  return source;
}

function parse(text: string, file: string): Source {
  const lineCounter = new LineCounter();
  // The parser's own search for repeated keys takes quadratic time.
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, uniqueKeys: false });
  return { document, at: (offset) => `${file}:${lineCounter.linePos(offset).line}: ` };
}

/** Strips comments only from JSON, because in YAML the same characters are ordinary text, as in a URL or a glob. */
function withoutJsonComments(text: string): string {
  if (!/^\s*[{/]/.test(text)) return text;
  const stripped = stripJsonComments(text, { trailingCommas: true });
  return parseJson(stripped) === undefined ? text : stripped;
}

/** Whether no-break spaces have broken the syntax. A no-break space inside a value is deliberate, and stays. */
function isBrokenBySpaces(document: Document): boolean {
  let broken = document.errors.length > 0 || !isMap(document.contents);
  visit(document, {
    Scalar(place, { type, source = "" }) {
      if (type !== Scalar.PLAIN) return;
      broken ||= place === "key" ? source.includes(NO_BREAK_SPACE) : /(^|^-|:)\u00a0/.test(source);
    },
  });
  return broken;
}

/** Explains errors from text that was pasted along with a job, which the parser's own message seldom names. */
function causeIn(text: string): string | undefined {
  if (/^(```|~~~)/m.test(text)) return "it holds a code fence. Keep only what is between the two fence lines";
  if (/^\s*(\/\/|\/\*)/m.test(text))
    return "it holds a // or /* comment and is not valid JSON. In YAML a comment starts with #";
  return undefined;
}

function checkKeys({ document, at }: Source): void {
  let total = 0;
  visit(document, {
    Map(_, { items, range }) {
      total += items.length;
      if (total > LIMITS.keys) {
        throw new UsageError(`${at(range?.[0] ?? 0)}may have at most ${LIMITS.keys.toLocaleString("en-US")} keys`);
      }
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) throw new UsageError(`${at(key.range?.[0] ?? 0)}${key.source}: is given twice`);
        seen.add(key.value);
      }
    },
  });
}
