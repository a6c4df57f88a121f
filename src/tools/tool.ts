import { z } from "zod";
import type { Env } from "../base/environment.js";
import { parseJson } from "../base/text.js";
import type { HeldCheckout } from "../checkout/held-checkout.js";
import type { Call, Result } from "../db/entries.js";
import { describeProblem, looseKey, problemsOf, tidy } from "../job/parse.js";
import type { ToolSpec } from "../models/chat.js";
import type { Shell } from "../sandbox/shell.js";
import type { Skill } from "./guidance.js";
import { portableSchema, withOwnNames } from "./portable-schema.js";

export interface ToolContext {
  workspace: HeldCheckout;
  shell: Shell;
  /** The longest page of a document that is shown whole. */
  pageChars: number;
  env: Env;
  readOutput(id: number): Promise<string | undefined>;
  recall(query: string): Promise<string>;
  skills: Skill[];
  signal: AbortSignal;
}

export interface ToolResult {
  ok: boolean;
  text: string;
  /** Notices that go to the owner's log as well as the model. */
  notices?: string[];
  /** The bytes of picture files, in any format and of any size. */
  pictures?: Buffer[];
  /** Whether the result is a requested document, which may be longer than other results. */
  isPage?: boolean;
  /** The call waited for something, so the same result again is no sign of a loop. */
  waited?: boolean;
}

/** A result as it goes into the transcript. */
export type CallOutcome = ToolResult & Pick<Result, "receipt" | "repeated">;

export interface Signature<Args = unknown> {
  name: string;
  description: string;
  schema: z.ZodType<Args>;
  /** An outside tool's own JSON Schema. Longhaul adds no defaults to the model's arguments, and converts none. */
  parameters?: Record<string, unknown>;
  /** Arguments that the model is not shown, as they could have no effect. */
  unshown?: string[];
}

/** A tool may throw: its error becomes a result for the model. */
export interface Tool<Args = unknown> extends Signature<Args> {
  /** `file` changes only the file in its `path`. `workspace` and `command` (a shell command) may change any file. */
  effect: "read" | "file" | "workspace" | "command";
  run(args: Args, context: ToolContext): Promise<ToolResult>;
}

/** Infers a tool's arguments from its schema. */
export const tool = <Args>(definition: Tool<Args>): Tool<Args> => definition;

export const done = (text: string): ToolResult => ({ ok: true, text });
export const refusal = (text: string): CallOutcome => ({ ok: false, text });

/** Bounds and patterns cost tokens in every prompt, and `readArguments` enforces them anyway. */
const KEYWORDS_NOT_WORTH_TOKENS = ["$schema", "minLength", "maxLength", "maxItems", "minimum", "maximum", "pattern"];
/** These keywords describe keys beyond the listed ones, which a model has no need to write. */
const KEYWORDS_FOR_UNLISTED_KEYS = ["propertyNames", "additionalProperties"];
/** Only the owner's checks should use these keys, and a small planner fills in whatever it is shown. */
const CHECK_KEYS_HIDDEN_FROM_PLANNER = [
  "use",
  "with",
  "json_schema",
  "citations",
  "human",
  "call",
  "max_words",
  "junit",
  "ratchet",
];

const shapes = new WeakMap<z.ZodType, z.core.JSONSchema.JSONSchema>();

/**
 * The plainest JSON Schema that describes the arguments. Some providers refuse unions, so each becomes its first type.
 */
function shapeOf(schema: z.ZodType) {
  let shape = shapes.get(schema);
  if (!shape) {
    shape = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" })), (key, value) => {
      // A value with a `type` is an argument that has a keyword's name, such as `pattern` in `list_files`.
      if (KEYWORDS_NOT_WORTH_TOKENS.includes(key) && typeof value?.type !== "string") return undefined;
      if (KEYWORDS_FOR_UNLISTED_KEYS.includes(key) || CHECK_KEYS_HIDDEN_FROM_PLANNER.includes(key)) return undefined;
      if (value?.anyOf) return { ...value.anyOf[0], description: value.description };
      return Array.isArray(value?.type) ? { ...value, type: value.type[0] } : value;
    }) as z.core.JSONSchema.JSONSchema;
    shapes.set(schema, shape);
  }
  return shape;
}

export function specOf({ name, description, schema, parameters, unshown }: Signature): ToolSpec {
  if (parameters) return { name, description, parameters: portableSchema(parameters).parameters };
  const shape = shapeOf(schema);
  const shown =
    unshown && JSON.parse(JSON.stringify(shape), (key, value) => (unshown.includes(key) ? undefined : value));
  return { name, description, parameters: shown ?? shape };
}

/** Reads a call's arguments whole or not at all. The error is written for the model. */
export function readArguments<Args>(
  signature: Signature<Args>,
  call: Pick<Call, "name" | "args">,
): { args: Args } | { error: string } {
  const shape = signature.parameters ? {} : shapeOf(signature.schema);
  let value: unknown;
  try {
    value = tidy(JSON.parse(call.args.trim() || "{}"), shape);
  } catch {
    return { error: `The arguments of ${call.name} are not one complete JSON object. Nothing was run.` };
  }
  if (signature.parameters) value = withOwnNames(value, portableSchema(signature.parameters).ownNames);
  const parsed = signature.schema.safeParse(value, { reportInput: true });
  if (parsed.success) return { args: parsed.data };
  const problems = problemsOf(parsed.error.issues, shape).slice(0, 8).map(describeProblem);
  return { error: `Wrong arguments for ${call.name}. Nothing was run.\n${problems.join("\n")}` };
}

/** Appends a note if a built-in tool was given arguments that it does not have. The call ran without them. */
export function withIgnoredArguments<Result extends ToolResult>(
  signature: Signature,
  call: Call,
  result: Result,
): Result {
  if (signature.parameters) return result;
  const known = Object.keys(shapeOf(signature.schema).properties ?? {});
  const unknown = Object.keys(parseJson(call.args) ?? {}).filter((key) => !known.map(looseKey).includes(looseKey(key)));
  if (unknown.length === 0) return result;
  const names = unknown.slice(0, 8).map((key) => JSON.stringify(key.slice(0, 64)));
  const line = `[${call.name} has no argument ${names.join(" or ")}, so that was ignored. Its arguments are: ${known.join(", ")}.]`;
  return { ...result, text: `${result.text}\n${line}` };
}
