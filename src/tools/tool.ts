import { z } from "zod";
import type { Call } from "../db/entries.js";
import { describeProblem, problemsOf, tidy } from "../job/parse.js";
import type { Skill } from "../memory/guidance.js";
import type { ToolSpec } from "../models/chat.js";
import type { Shell } from "../workspace/shell.js";
import type { Workspace } from "../workspace/workspace.js";

export interface ToolContext {
  workspace: Workspace;
  shell: Shell;
  /** The longest result that is shown whole. */
  maxChars: number;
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
}

export interface Signature<Args = unknown> {
  name: string;
  description: string;
  schema: z.ZodType<Args>;
  /** An outside tool's own JSON Schema. Its arguments are passed exactly as the model wrote them. */
  parameters?: Record<string, unknown>;
}

/** A tool may throw: its error becomes a result for the model. */
export interface Tool<Args = unknown> extends Signature<Args> {
  /**
   * `file` changes the one file in its `path`. `workspace` may change any, and so may `command`, which is a shell's.
   */
  effect: "read" | "file" | "workspace" | "command";
  run(args: Args, context: ToolContext): Promise<ToolResult>;
}

/** Infers a tool's arguments from its schema. */
export const tool = <Args>(definition: Tool<Args>): Tool<Args> => definition;

export const done = (text: string): ToolResult => ({ ok: true, text });

const shapes = new WeakMap<z.ZodType, z.core.JSONSchema.JSONSchema>();

/** The plainest JSON Schema that describes the arguments. Bounds cost tokens, and some providers refuse unions. */
function shapeOf(schema: z.ZodType) {
  let shape = shapes.get(schema);
  if (!shape) {
    const noise = ["$schema", "maxLength", "maxItems", "minimum", "maximum", "pattern"];
    shape = JSON.parse(JSON.stringify(z.toJSONSchema(schema, { io: "input" })), (key, value) => {
      if (noise.includes(key) && typeof value?.type !== "string") return undefined;
      // The last seven are left to the owner's checks. A small planner fills in whatever it is shown.
      if (
        [
          "propertyNames",
          "additionalProperties",
          "use",
          "with",
          "json_schema",
          "citations",
          "human",
          "call",
          "max_words",
        ].includes(key)
      )
        return undefined;
      if (value?.anyOf) return { ...value.anyOf[0], description: value.description };
      return Array.isArray(value?.type) ? { ...value, type: value.type[0] } : value;
    }) as z.core.JSONSchema.JSONSchema;
    shapes.set(schema, shape);
  }
  return shape;
}

export function specOf({ name, description, schema, parameters }: Signature): ToolSpec {
  return { name, description, parameters: parameters ?? shapeOf(schema) };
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
  const parsed = signature.schema.safeParse(value, { reportInput: true });
  if (parsed.success) return { args: parsed.data };
  const problems = problemsOf(parsed.error.issues, shape).slice(0, 8).map(describeProblem);
  return { error: `Wrong arguments for ${call.name}. Nothing was run.\n${problems.join("\n")}` };
}
