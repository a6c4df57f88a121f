import { messageOf } from "../base/errors.js";
import { type CheckContext, type CheckResult, failed } from "../check-results/outcome.js";
import type { Check } from "../job/checks.js";
import { ToolBlocked } from "../tools/action.js";
import { checkCall } from "./call.js";
import { checkCitations } from "./citations.js";
import { checkCustom } from "./custom.js";
import { checkFile } from "./file.js";
import { checkRepeatedly } from "./run.js";

/** A check that cannot be carried out has failed. Only a stop of the whole run is thrown. */
export async function runCheck(check: Check, context: CheckContext): Promise<CheckResult> {
  try {
    if (check.use !== undefined) return await checkCustom(check.use, check, context);
    if (check.call !== undefined) return await checkCall(check.call, check, context);
    if (check.citations) return await checkCitations(check.citations, context);
    return await (check.run === undefined
      ? checkFile(check.file ?? "", check, context)
      : checkRepeatedly(check.run, check, context));
  } catch (error) {
    context.signal?.throwIfAborted();
    // A tool that is blocked on the owner says nothing about the work, so it must not cost an attempt.
    if (error instanceof ToolBlocked) throw error;
    return failed(messageOf(error));
  }
}
