import type { StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { z } from "zod";
import { UsageError } from "../base/errors.js";
import { durationMs } from "../job/units.js";
import { type ActionResult, type Args, type Attempt, type OutsideTool, schemaFromJson } from "./action.js";

type Maybe<T> = T | Promise<T>;

export interface CallContext extends Attempt {
  /** Says that the action certainly did not happen. Any other error leaves it in doubt. */
  refuse(reason: string): never;
}

interface Effects<Input, Result> {
  /** Default: `reversible` with an `undo`, and otherwise `irreversible`. */
  effect?: "read" | "workspace" | "reversible" | "irreversible";
  /** Default: true for an irreversible tool. */
  approve?: boolean;
  /** A business key, such as `invoice:acme:2027-01`. It holds across threads. */
  key?(args: Input): string;
  /** Set it if `run` passes `context.key` to a target that ignores repeats. */
  idempotent?: boolean;
  /** Asks the target whether the action happened. Any other fields that it returns replace the lost result. */
  reconcile?(args: Input, context: Attempt): Maybe<{ found: boolean; [field: string]: unknown }>;
  undo?(args: Input, result: Result, context: Attempt): Maybe<unknown>;
  /** Default: 1m. */
  timeout?: string;
}

/** Arguments and results are stored in the ledger, so both must be plain JSON. */
export type ToolDefinition<Input, Result> = Effects<Input, Result> &
  (
    | {
        name: string;
        description: string;
        schema: z.ZodType<Input>;
        run(args: Input, context: CallContext): Maybe<Result>;
      }
    | { tool: StructuredToolInterface }
  );

class Refused extends Error {}

function refuse(reason: string): never {
  throw new Refused(reason);
}

const answerOf = (data: unknown): ActionResult => ({
  ok: true,
  text: typeof data === "string" ? data : (JSON.stringify(data) ?? "Done."),
  data,
});

/** Makes a tool from a function, or declares the effects of a LangChain tool. */
export function defineTool<Input extends Args = Args, Result = unknown>(
  definition: ToolDefinition<Input, Result>,
): OutsideTool {
  const { run, ...signature } = "tool" in definition ? fromLangChain(definition.tool) : fromFunction(definition);
  const { key, reconcile, undo, effect = undo ? "reversible" : "irreversible" } = definition;
  if (!/^[\w-]{1,64}$/.test(signature.name))
    throw new UsageError(`"${signature.name}" is not a name that models accept.`);
  if ((effect === "reversible") !== Boolean(undo))
    throw new UsageError(`${signature.name}: reversible tools, and only they, have an undo.`);
  const timeoutMs = durationMs(definition.timeout ?? "1m");

  const perform = (args: Args, attempt: Attempt) =>
    withTimeout(timeoutMs, attempt, (within) => run(args as Input, { ...within, refuse })).then(answerOf, (error) => {
      if (error instanceof Refused) return { ok: false, text: error.message };
      throw error;
    });
  if (effect === "read" || effect === "workspace") {
    return { ...signature, effect, run: (args, { signal }) => perform(args, { key: "", signal }) };
  }
  return {
    ...signature,
    effect,
    approve: definition.approve ?? effect === "irreversible",
    idempotent: definition.idempotent ?? false,
    businessKey: key && ((args) => key(args as Input)),
    perform,
    reconcile:
      reconcile &&
      (async (args, attempt) => {
        const finding = await withTimeout(timeoutMs, attempt, (within) => reconcile(args as Input, within));
        if (typeof finding?.found !== "boolean") throw new Error("reconcile did not return { found: true | false }");
        return finding.found ? answerOf(finding) : undefined;
      }),
    undo:
      undo &&
      (async (args, result, attempt) => {
        await withTimeout(timeoutMs, attempt, (within) => undo(args as Input, result as Result, within));
      }),
  };
}

/** Stops waiting at the limit even if the work ignores its signal. */
function withTimeout<T>(timeoutMs: number, attempt: Attempt, work: (attempt: Attempt) => Maybe<T>): Promise<T> {
  const controller = new AbortController();
  const relay = () => controller.abort(attempt.signal.reason);
  const timer = setTimeout(() => controller.abort(new Error("it timed out")), timeoutMs);
  attempt.signal.addEventListener("abort", relay);
  return new Promise<T>((resolve, reject) => {
    attempt.signal.throwIfAborted();
    controller.signal.addEventListener("abort", () => reject(controller.signal.reason));
    Promise.resolve(work({ ...attempt, signal: controller.signal })).then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    attempt.signal.removeEventListener("abort", relay);
  });
}

function fromFunction<Input, Result>(definition: Extract<ToolDefinition<Input, Result>, { name: string }>) {
  const { name, description, schema, run } = definition;
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: "input" });
  return { name, description, parameters, schema: schema as z.ZodType<Args>, run };
}

function fromLangChain(tool: StructuredToolInterface) {
  const whole = toJsonSchema(tool.schema) as Record<string, unknown>;
  const { $schema: _, ...parameters } = whole;
  const run = (args: unknown, { signal }: CallContext) => tool.invoke(args, { signal });
  return { name: tool.name, description: tool.description, parameters, schema: schemaFromJson(whole), run };
}

/** Nothing is known of a bare LangChain tool, so it counts as irreversible. */
export const asOutsideTool = (tool: OutsideTool | StructuredToolInterface): OutsideTool =>
  "invoke" in tool ? defineTool({ tool }) : tool;
