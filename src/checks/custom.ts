import { z } from "zod";
import { type CheckContext, type CheckOutcome, type CustomCheck, failed } from "../check-results/outcome.js";
import type { Check } from "../job/checks.js";

export interface CheckDefinition<Args> {
  /** A job refers to it as `{ use: name, with: args }`. */
  name: string;
  schema?: z.ZodType<Args>;
  /** Runs in your process, outside the sandbox, so it should not run the model's code. Throwing fails the check. */
  run(
    args: Args,
    context: { workspace: string; signal: AbortSignal | undefined },
  ): Promise<boolean | { pass: boolean; evidence?: string }> | boolean | { pass: boolean; evidence?: string };
}

export function defineCheck<Args = unknown>({ name, schema, run }: CheckDefinition<Args>): CustomCheck {
  const parse = (args: unknown) => {
    const parsed = (schema ?? z.any()).safeParse(args);
    if (!parsed.success) throw new Error(z.prettifyError(parsed.error));
    return parsed.data as Args;
  };
  return {
    name,
    accept: parse,
    async run(args, context) {
      const result = await run(parse(args), context);
      const { pass, evidence = "It did not pass." } = typeof result === "boolean" ? { pass: result } : result;
      return { pass: pass === true, evidence: pass === true ? "" : evidence };
    },
  };
}

export const unknownCheck = (name: string): string =>
  `there is no check "${name}". It must be made with defineCheck, and given to the program that drives the thread`;

export async function checkCustom(name: string, check: Check, context: CheckContext): Promise<CheckOutcome> {
  const custom = context.custom?.find((each) => each.name === name);
  if (!custom) return failed(unknownCheck(name));
  return custom.run(check.with ?? {}, { workspace: (await context.resolve(".")).absolute, signal: context.signal });
}
