import { type CheckContext, type CheckOutcome, failed } from "../check-results/outcome.js";
import type { Check } from "../job/checks.js";
import { fits } from "./bounded.js";

/** Checks the answer of a read-only outside tool, which can reach systems that a sandboxed command cannot. */
export async function checkCall(name: string, check: Check, context: CheckContext): Promise<CheckOutcome> {
  const answer = await context.call?.(name, check.with ?? {});
  if (!answer) return failed(`There is no read-only outside tool "${name}".`);
  if (!answer.ok) return failed(`It answered with an error.\n${answer.text}`);
  return fits(check.matches, answer.text)
    ? { pass: true, evidence: `It answered:\n${answer.text}` }
    : failed(`Its answer does not match /${check.matches}/.\n${answer.text}`);
}
