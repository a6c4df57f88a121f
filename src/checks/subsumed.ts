import type { Check } from "../job/checks.js";
import { looksLikeTest } from "./audit/test-configuration.js";

/**
 * Finds a check in `wider` that also runs the tests of `check`: the same command without the named test files. For
 * example, `npx jest` subsumes `npx jest test/a.test.js`.
 */
export function subsumedBy(check: Check, wider: Check[]): Check | undefined {
  if (check.matches !== undefined || check.junit !== undefined || check.repeat) return undefined;
  return wider.find(({ run, ratchet }) => {
    if (run === undefined || ratchet || !check.run?.startsWith(`${run} `)) return false;
    const words = check.run.slice(run.length).replace(/["']/g, "").trim().split(/\s+/);
    const files = words.filter((word) => word !== "--");
    return files.length > 0 && files.every((word) => /^[\w@.][\w@./-]*$/.test(word) && looksLikeTest(word));
  });
}
