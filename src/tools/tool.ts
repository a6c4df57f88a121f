import { z } from "zod";
import type { Call } from "../db/entries.js";
import { describeProblem, problemsOf, tidy } from "../job/parse.js";
import type { ToolSpec } from "../models/chat.js";
import type { Shell } from "../workspace/shell.js";
import type { Workspace } from "../workspace/workspace.js";

export interface ToolContext {
  workspace: Workspace;
  shell: Shell;
  /** The longest result that is shown whole. */
  maxChars: number;
  readOutput(id: number): Promise<string | undefined>;
  signal: AbortSignal;
}

export interface ToolResult {
  ok: boolean;
  text: string;
}

export interface Signature<Args = unknown> {
  name: string;
  description: string;
  schema: z.ZodType<Args>;
}

/** A tool may throw: its error becomes a result for the model. */
export interface Tool<Args = unknown> extends Signature<Args> {
  /** `read` changes nothing, `file` changes the one file in its `path`, and `command` may change any. */
  effect: "read" | "file" | "command";
  run(args: Args, context: ToolContext): Promise<ToolResult>;
}

/** Infers a tool's arguments from its schema. */
export const tool = <Args>(definition: Tool<Args>): Tool<Args> => definition;

export const done = (text: string): ToolResult => ({ ok: true, text });

/** What a tool acts on, for logs and receipts. */
export function subjectOf(args: unknown): string {
  const { command, path, query, pattern, question, summary, reason } = (args ?? {}) as Record<string, unknown>;
  return String(command ?? query ?? path ?? pattern ?? question ?? summary ?? reason ?? "");
}

const shapes = new WeakMap<z.ZodType, z.core.JSONSchema.JSONSchema>();

/** The plainest JSON Schema that describes the arguments. Bounds cost tokens, and some providers refuse unions. */
function shapeOf(schema: z.ZodType) {
  let shape = shapes.get(schema);
  if (!shape) {
    const noise = ["$schema", "maxLength", "maxItems", "minimum", "maximum", "pattern", "propertyNames"];
    shape = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" })), (key, value) => {
      if (noise.includes(key) && typeof value?.type !== "string") return undefined;
      if (key === "propertyNames" || key === "additionalProperties") return undefined;
      if (value?.anyOf) return { ...value.anyOf[0], description: value.description };
      return Array.isArray(value?.type) ? { ...value, type: value.type[0] } : value;
    }) as z.core.JSONSchema.JSONSchema;
    shapes.set(schema, shape);
  }
  return shape;
}

export function specOf({ name, description, schema }: Signature): ToolSpec {
  return { name, description, parameters: shapeOf(schema) };
}

/** Reads a call's arguments whole or not at all. The error is written for the model. */
export function readArguments<Args>(signature: Signature<Args>, call: Call): { args: Args } | { error: string } {
  const shape = shapeOf(signature.schema);
  let value: unknown;
  try {
    value = tidy(JSON.parse(call.args.trim() || "{}"), shape);
  } catch {
    return { error: `The arguments of ${call.name} are not one complete JSON object. Nothing was run.` };
  }
  const parsed = signature.schema.safeParse(value, { reportInput: true });
  if (parsed.success) return { args: parsed.data };
  const problems = problemsOf(parsed.error.issues, shape).slice(0, 8).map(describeProblem);
  return { error: `Wrong arguments for ${call.name}. Nothing was run.\n${problems.join("\n")}` };
}
