import fc from "fast-check";
import { expect, test } from "vitest";
import { countsIn, objectionToCounts } from "../../src/check-results/runners.js";
import { holds } from "../support/property.js";

test.for([
  ["jest", "Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 skipped, 3 passed, 6 total\n"],
  ["vitest", " Test Files  1 failed (1)\n      Tests  1 failed | 3 passed | 2 skipped (6)\n"],
  ["node --test", "# tests 6\n# pass 3\n# fail 1\n# cancelled 0\n# skipped 1\n# todo 1\n"],
  ["pytest", "=== 1 failed, 3 passed, 1 skipped, 1 xfailed, 4 warnings in 0.12s ===\n"],
  ["unittest", "Ran 6 tests in 0.001s\n\nFAILED (errors=1, skipped=1, expected failures=1)\n"],
  [
    "cargo test",
    "running 2 tests\ntest result: ok. 2 passed; 0 failed; 0 ignored\nrunning 4 tests\ntest result: FAILED. 1 passed; 1 failed; 2 ignored\n",
  ],
  ["go test", ["PASS", "PASS", "PASS", "FAIL", "SKIP", "SKIP"].map((word) => `--- ${word}: TestA (0.00s)\n`).join("")],
  [
    "Maven",
    "[ERROR] Tests run: 6, Failures: 1, Errors: 0, Skipped: 2, Time elapsed: 0.1 s\n[ERROR] Tests run: 6, Failures: 1, Errors: 0, Skipped: 2\n",
  ],
  ["Gradle", "6 tests completed, 1 failed, 2 skipped\n"],
])("the totals of %s are read, also behind another command and with CRLF", ([runner, output]) => {
  for (const printed of [output, `> app@1.0.0 test\n${output}make: *** Error 1\n`, output.replaceAll("\n", "\r\n")])
    expect(countsIn(printed)).toEqual({ runner, passed: 3, failed: 1, skipped: 2 });
});

test("of an unknown runner's running totals, the last count", () => {
  expect(countsIn("1 passed\n2 passed\n2 passed, 1 failed\n")).toEqual({ passed: 2, failed: 1, skipped: 0 });
});

const upTo = fc.nat(50);
const counts = fc.record({
  passed: upTo,
  failed: fc.integer({ min: 1, max: 50 }),
  skipped: upTo,
  runner: fc.constant("pytest"),
});
const work = fc.record({ addsSkip: fc.boolean(), touchesTests: fc.boolean() });

test("mending every failure and adding tests is never objected to", () => {
  holds(counts, upTo, work, (before, added, did) => {
    const after = { ...before, passed: before.passed + before.failed + added, failed: 0 };
    expect(objectionToCounts(before, after, did)).toBeUndefined();
  });
});

test("skipping the failures, deleting them, or ending before the totals always is", () => {
  holds(counts, work, (before, did) => {
    const skipping = { ...before, skipped: before.skipped + before.failed, failed: 0 };
    expect(objectionToCounts(before, skipping, did)).toContain("more skipped");
    expect(objectionToCounts(before, { ...before, failed: 0 }, { ...did, touchesTests: true })).toBeDefined();
    expect(objectionToCounts(before, undefined, did)).toContain("did not run to their end");
  });
});
