import { createRequire } from "node:module";
import type { Ajv, ValidateFunction } from "ajv";

/** Throws if the schema is itself invalid. Draft 2020-12, unless `$schema` names draft 7. */
export function compileSchema(schema: Record<string, unknown>): ValidateFunction {
  // Ajv is loaded on first use, as most jobs have no schema and every command starts faster without it.
  const draft = String(schema.$schema).includes("draft-07") ? "ajv" : "ajv/dist/2020.js";
  const Compiler: typeof Ajv = createRequire(import.meta.url)(draft);
  // With `$async` the validator would return a promise, which is truthy whatever the file holds.
  return new Compiler({ allErrors: true, strict: false, logger: false }).compile({ ...schema, $async: false });
}
