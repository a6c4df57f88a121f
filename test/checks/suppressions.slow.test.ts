import { expect, test } from "vitest";
import { call } from "../support/calls.js";
import { FIX, sums } from "../support/sums.js";

test("a new suppression is shown to a reviewer, and named in the report", async () => {
  const w = await sums([`${FIX}; echo 'def f(): pass  # pragma: no cover' > src/f.py`], {
    judge: [call("submit_verdict", { pass: true, reason: "It hides nothing." })],
  });
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("judge")[0].text).toMatch(/look away.*src\/f.py \(coverage\)/s);
  expect(await w.report()).toMatch(/New suppressions:\s+src\/f.py \(coverage\)/);
});

test("code under test that replaces an assertion is sent back, and a new test that does so is not", async () => {
  const replacing = "echo 'assert.equal = lenient;' >";
  const w = await sums([`${FIX}; ${replacing} src/a.js`, `rm src/a.js; ${replacing} a.test.js`]);
  expect((await w.start({ review: false })).status).toBe("complete");
  expect(w.told(1)).toContain("passes with code that reaches into the tests: src/a.js");
});
