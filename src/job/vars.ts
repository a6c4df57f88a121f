import { UsageError } from "../base/errors.js";
import { shellWord } from "../base/text.js";

export type Vars = Readonly<Record<string, string>>;

/** `{name}`, but not the shell's own `${name}`. */
const PLACEHOLDER = /(?<!\$)\{(\w+)\}/g;

/** Fills `--var` values into a job as it was written. */
export function fillVars(job: unknown, vars: Vars): unknown {
  const used = new Set([...JSON.stringify(job).matchAll(PLACEHOLDER)].map(([, name]) => name));
  const unused = Object.keys(vars).find((name) => !used.has(name));
  if (unused) throw new UsageError(`--var ${unused} is not used: the job has no {${unused}}`);
  return fill(job, vars);
}

/**
 * Fills `{name}` in every string. Braces that name no variable stay.
 * @param inPattern How a value enters a regular expression.
 */
export function fill<T>(whole: T, vars: Vars, inPattern = (value: string) => value): T {
  const within = (value: unknown, key: string): unknown => {
    if (typeof value === "string") {
      if (["run", "setup", "minimize", "maximize"].includes(key)) return fillCommand(value, vars);
      const enter = key === "matches" ? inPattern : String;
      return value.replace(PLACEHOLDER, (text, name) => (Object.hasOwn(vars, name) ? enter(String(vars[name])) : text));
    }
    if (Array.isArray(value)) return value.map((item) => within(item, key));
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, within(item, name)]));
  };
  return within(whole, "") as T;
}

/**
 * A value with special characters enters through a shell variable. The shell never parses what a variable holds,
 * so even where the quoting below misjudges a command, the value cannot become code.
 */
export function fillCommand(command: string, vars: Vars): string {
  const assignments = new Set<string>();
  let quote = "";
  const tokens = /\\[^']|\\'|["']|(?<!\$)\{(\w+)\}/g;
  const filled = command.replace(tokens, (token: string, name: string | undefined) => {
    if (name === undefined) {
      // Inside single quotes a backslash escapes nothing.
      if (token === quote || (quote === "'" && token === "\\'")) quote = "";
      else if (quote === "" && token.length === 1) quote = token;
      return token;
    }
    const value = Object.hasOwn(vars, name) ? vars[name] : undefined;
    if (value === undefined) return token;
    if (shellWord(value) === value) return value;
    assignments.add(`var_${name}=${shellWord(value)}; `);
    const reference = `\${var_${name}}`;
    return quote === '"' ? reference : `${quote}"${reference}"${quote}`;
  });
  return [...assignments, filled].join("");
}
