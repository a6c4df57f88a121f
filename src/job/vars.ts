import { UsageError } from "../base/errors.js";
import { shellWord } from "../base/text.js";

export type Vars = Readonly<Record<string, string>>;

/** `{name}`, but not the shell's own `${name}`. */
const PLACEHOLDER = /(?<!\$)\{(\w+)\}/g;

/** Fills `{name}` in every string of a job as it was written. Braces that name no variable stay. */
export function fillVars(job: unknown, vars: Vars): unknown {
  const unused = new Set(Object.keys(vars));
  const fill = (value: unknown, key: string): unknown => {
    if (typeof value === "string") {
      for (const [, name = ""] of value.matchAll(PLACEHOLDER)) unused.delete(name);
      if (key === "run" || key === "setup") return fillCommand(value, vars);
      return value.replace(PLACEHOLDER, (whole, name) => (Object.hasOwn(vars, name) ? String(vars[name]) : whole));
    }
    if (Array.isArray(value)) return value.map((item) => fill(item, key));
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, fill(item, name)]));
  };
  const filled = fill(job, "");
  for (const name of unused) throw new UsageError(`--var ${name} is not used: the job has no {${name}}`);
  return filled;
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
