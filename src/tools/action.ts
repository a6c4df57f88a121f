import type { z } from "zod";
import { Stop } from "../base/errors.js";
import { compileSchema } from "../base/json-schema.js";
import { anyObject } from "../job/fields.js";
import type { Signature, Tool, ToolContext } from "./tool.js";

export type Args = Record<string, unknown>;

/** What the target answered. `data` is the answer as a structured value, from which an undo can take ids. */
export interface ActionResult {
  /** False only if the target said that it did not act. */
  ok: boolean;
  text: string;
  data?: unknown;
  /** Pictures are shown to the model once, and are not kept with the receipt. */
  pictures?: Buffer[];
}

export interface Attempt {
  /** Stays the same across every resend of one action. */
  key: string;
  signal: AbortSignal;
}

/** Thrown when the process that was running a call is certainly gone, so the call cannot still take effect. */
export class ToolProcessDied extends Error {}

/** Thrown when the target rejects a call unread, and will keep doing so until the owner acts, such as by signing in. */
export class ToolBlocked extends Stop {
  constructor(reason: string) {
    super("blocked", reason);
  }
}

/** A tool with effects outside the workspace. It only ever runs through the effect ledger. */
export interface Action extends Signature<Args> {
  effect: "reversible" | "irreversible";
  approve: boolean;
  businessKey?(args: Args): string;
  /** The target ignores a second call with the same key. */
  idempotent: boolean;
  /** Performs the action. If this throws anything but `ToolBlocked`, the action is in doubt. */
  perform(args: Args, attempt: Attempt): Promise<ActionResult>;
  /** Returns the target's record of this action, or undefined if it never happened. Throws if it cannot tell. */
  reconcile?(args: Args, attempt: Attempt): Promise<ActionResult | undefined>;
  undo?(args: Args, result: unknown, attempt: Attempt): Promise<void>;
}

/** A tool from an MCP server or from the host program. */
export type OutsideTool = Tool<Args> | Action;

export const isAction = (tool: { effect: string }): tool is Action =>
  tool.effect === "reversible" || tool.effect === "irreversible";

/** Accepts, unchanged, what fits a JSON Schema. If the schema is broken, validation is left to the tool. */
export function schemaFromJson(parameters: Record<string, unknown>): z.ZodType<Args> {
  try {
    const validate = compileSchema(parameters);
    return anyObject.superRefine((args, context) => {
      if (validate(args)) return;
      for (const { instancePath, message } of validate.errors ?? [])
        context.addIssue(`${instancePath} ${message}`.trim());
    });
  } catch {
    return anyObject;
  }
}

/** Calls a read-only outside tool for a check. An outside tool takes nothing from its context but the signal. */
export function callReadOnly(tools: readonly OutsideTool[], name: string, args: Args, signal: AbortSignal) {
  const tool = tools.find((each) => each.name === name);
  return tool?.effect === "read" ? tool.run(tool.schema.parse(args), { signal } as ToolContext) : undefined;
}
