import { compileSchema } from "../base/json-schema.js";
import { type CheckContext, type CheckOutcome, failed, PASSED } from "../check-results/outcome.js";
import { readText } from "../checkout/read.js";
import type { Check } from "../job/checks.js";
import { fits, withinSeconds } from "./bounded.js";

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
