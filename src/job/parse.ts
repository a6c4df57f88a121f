import { homedir } from "node:os";
import { resolve } from "node:path";
import { closest } from "fastest-levenshtein";
import { z } from "zod";
import { UsageError } from "../base/errors.js";
import { hostsIn, SOCKET, socketsIn } from "./hosts.js";
import { LIMITS } from "./limits.js";
import { type Job, jobSchema } from "./schema.js";
import { readSwitch } from "./units.js";

export type Path = readonly PropertyKey[];
export interface Problem {
  path: Path;
  message: string;
  /** The flag that mends it. */
  flag?: string;
}

/** What is wrong with a job, by key. The file reader adds line numbers. */
export class JobError extends UsageError {
  constructor(
    readonly problems: Problem[],
    locationOf: (path: Path) => string = () => "",
  ) {
    const lines = problems.slice(0, 10).map((problem) => locationOf(problem.path) + describeProblem(problem));
    super(lines.join("\n"), { onCommandLine: problems.flatMap(({ flag }) => flag ?? []).join(" ") });
  }
}

export function describeProblem({ path, message }: Problem): string {
  return path.length > 0 ? `${z.core.toDotPath([...path])}: ${message}` : message;
}

type Shape = z.core.JSONSchema.JSONSchema;

/** The JSON Schema of a job file, as published in job.schema.json. */
export const jobJsonSchema: Shape = z.toJSONSchema(jobSchema, {
  io: "input",
  override: ({ path, jsonSchema }) => {
    if (path.join(".") === "properties.tools.properties.shell") jsonSchema.anyOf?.unshift({ const: true });
  },
});

/** @param base The base of relative paths. Paths are made absolute, as a resume may start in any folder. */
export function parseJob(input: unknown, base = "."): Job {
  const parsed = jobSchema.safeParse(tidy(input, jobJsonSchema), { reportInput: true });
  if (!parsed.success) throw new JobError(problemsOf(parsed.error.issues, jobJsonSchema));
  const job = parsed.data;
  const absolute = (path: string) => resolve(base, path.replace(/^~(?=\/|$)/, homedir()));
  job.workspace.path &&= absolute(job.workspace.path);
  job.skills &&= job.skills.map(absolute);
  const { shell } = job.tools;
  if (shell) shell.paths &&= [...new Set(shell.paths.map(absolute))];
  if (shell && Array.isArray(shell.network))
    shell.network = [...hostsIn(shell.network), ...socketsIn(shell.network).map((path) => SOCKET + absolute(path))];
  for (const program of [...Object.values(job.mcp), job.notify])
    if (program) program.cwd = resolve(base, program.cwd ?? ".");
  return job;
}

/** `doneWhen`, `Done-When` and `done_when` are one key. */
export const looseKey = (key: unknown): string => String(key).toLowerCase().replace(/[-_ ]/g, "");

const objectShape = (shape: Shape | undefined): Shape | undefined =>
  shape?.anyOf?.find((option) => option.properties) ?? shape;

function childShape(shape: Shape | undefined, key: PropertyKey): Shape | undefined {
  const object = objectShape(shape);
  const child =
    typeof key === "number" ? shape?.items : (object?.properties?.[String(key)] ?? object?.additionalProperties);
  return typeof child === "object" ? (child as Shape) : undefined;
}

const isBlank = (value: unknown) => value === null || (typeof value === "string" && value.trim() === "");
const BLANK = "is blank. Give it a value, or take the key out";

/** Normalizes keys and enum values to the schema's spelling, and drops empty keys. Free-form values are unchanged. */
export function tidy(value: unknown, shape: Shape | undefined, path: Path = []): unknown {
  if (path.length > LIMITS.depth) {
    throw new JobError([{ path: path.slice(0, 3), message: `is nested more than ${LIMITS.depth} deep` }]);
  }
  if (typeof value === "string") {
    if (shape?.type === "boolean") return readSwitch(value) ?? value;
    return shape?.enum?.find((option) => option === value.trim().toLowerCase()) ?? value;
  }
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) {
    const items = shape?.items ? value.filter((item) => item !== null) : value;
    return items.map((item, index) => tidy(item, childShape(shape, index), [...path, index]));
  }
  if (typeof value !== "object" || value === null) return value;
  const known = Object.keys(objectShape(shape)?.properties ?? {});
  const result = new Map<string, unknown>();
  for (const [written, item] of Object.entries(value)) {
    const key = known.find((name) => looseKey(name) === looseKey(written));
    if (key && path.at(-1) === "budget" && isBlank(item))
      throw new JobError([{ path: [...path, key], message: BLANK }]);
    if (key && (item === null || item === undefined)) continue;
    if (key && result.has(key)) throw new JobError([{ path: [...path, key], message: "is given twice" }]);
    result.set(key ?? written, tidy(item, childShape(shape, key ?? written), [...path, key ?? written]));
  }
  return Object.fromEntries(result);
}

/** Finds the section that a key belongs in, for a key that was written at the top level like its flag. */
function placeOf(key: string): string | undefined {
  const shapeOf = (path: Path) => objectShape(path.reduce<Shape | undefined>(childShape, jobJsonSchema));
  const places: Path[] = [["workspace"], ["models"], ["budget"], ["milestones", 0]];
  return places.find((path) => Object.hasOwn(shapeOf(path)?.properties ?? {}, key))?.[0]?.toString();
}

/** Zod's issues in plain words. Needs a parse with `reportInput`, to tell a missing value from a wrong one. */
export function problemsOf(issues: readonly z.core.$ZodIssue[], root: Shape, base: Path = []): Problem[] {
  const problems = issues.flatMap((issue): Problem[] => {
    const path = [...base, ...issue.path];
    if (issue.code === "unrecognized_keys") {
      const known = Object.keys(objectShape(path.reduce<Shape | undefined>(childShape, root))?.properties ?? {});
      const nearest = (key: string) => (known.length > 0 ? `. The nearest known key is "${closest(key, known)}"` : "");
      const hint = (key: string) => {
        const place = path.length === 0 && root === jobJsonSchema && placeOf(key);
        return place ? `. It belongs under "${place}"` : nearest(key);
      };
      return issue.keys.map((key) => ({ path: [...path, key], message: `unknown key${hint(key.toLowerCase())}` }));
    }
    if (issue.code === "invalid_key") return problemsOf(issue.issues, root, path);
    if (issue.input === undefined && issue.code !== "custom") return [{ path, message: "is required" }];
    if (issue.code === "invalid_union" && issue.message === "Invalid input") {
      const isOtherType = ([first]: z.core.$ZodIssue[]) => first?.code === "invalid_type" && first.path.length === 0;
      return problemsOf(issue.errors.findLast((each) => !isOtherType(each)) ?? issue.errors.at(-1) ?? [], root, path);
    }
    return [{ path, message: issue.message.replace(/^Invalid (input|option): /, "") }];
  });
  // A misspelt key also makes the right one go missing, and the misspelling is the cause.
  const unknown = (problem: Problem) => Number(problem.message.startsWith("unknown key"));
  return problems.sort((a, b) => unknown(b) - unknown(a));
}
