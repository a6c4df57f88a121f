import { createRequire } from "node:module";
import type { Ajv, ValidateFunction } from "ajv";
import type { Check } from "../job/checks.js";
import { readText } from "../workspace/read.js";
import { fits, withinSeconds } from "./bounded.js";
import { type CheckContext, type CheckOutcome, failed, PASSED } from "./outcome.js";

export async function checkFile(path: string, check: Check, context: CheckContext): Promise<CheckOutcome> {
  const { absolute } = await context.resolve(path);
  const text = readText(absolute, path);

  if (check.contains !== undefined && !text.includes(check.contains)) {
    return failed(`${path} does not contain ${JSON.stringify(check.contains)}.`);
  }
  if (!fits(check.matches, text)) return failed(`${path} does not match /${check.matches}/.`);
  const { min_words = 0, max_words = Number.POSITIVE_INFINITY } = check;
  const words = (check.min_words ?? check.max_words) === undefined ? 0 : (text.match(/\S+/g)?.length ?? 0);
  if (words < min_words) return failed(`${path} has ${words} words, and needs ${min_words}.`);
  if (words > max_words) return failed(`${path} has ${words} words, and may have ${max_words}.`);
  if (check.json_schema) {
    const validate = compileSchema(check.json_schema);
    if (!withinSeconds(10, () => validate(JSON.parse(text)))) {
      const errors = validate.errors?.slice(0, 20).map((error) => `${error.instancePath || "/"} ${error.message}`);
      return failed(`${path} does not fit the schema:\n${errors?.join("\n")}`);
    }
  }
  return PASSED;
}

/** Throws if the schema is itself invalid. Draft 2020-12, unless `$schema` names draft 7. */
export function compileSchema(schema: Record<string, unknown>): ValidateFunction {
  // Ajv is loaded on first use, as most jobs have no schema and every command starts faster without it.
  const draft = String(schema.$schema).includes("draft-07") ? "ajv" : "ajv/dist/2020.js";
  const Compiler: typeof Ajv = createRequire(import.meta.url)(draft);
  // With `$async` the validator would return a promise, which is truthy whatever the file holds.
  return new Compiler({ allErrors: true, strict: false, logger: false }).compile({ ...schema, $async: false });
}
