import { expect, test } from "vitest";
import { suppressionsIn } from "../../src/checks/suppressions.js";
import { call } from "../support/calls.js";
import { FIX, sums } from "../support/sums.js";

const patch = (path, ...lines) => `--- ${path}\n+++ ${path}\n@@ -1 +1 @@\n${lines.join("\n")}\n`;

test.for([
  ["test", 'it.skip("adds", () => {'],
  ["test", "raise unittest.SkipTest()"],
  ["test", "@pytest.mark.xfail"],
  ["test", 't.Skip("later")'],
  ["test", "#[ignore]"],
  ["test", "@Disabled"],
  ["test runner", "assert.strictEqual = () => {};"],
  ["test runner", "globalThis.test = other;"],
  ["test runner", 'os.Args = append(os.Args, "-test.skip=Even")'],
  ["linter", "import os  # noqa: F401"],
  ["linter", "#[allow(dead_code)]"],
  ["type checker", "x = y  # type: ignore"],
  ["coverage", "def f():  # pragma: no cover"],
])("a suppression of the %s is found in `%s`, unless it is only moved or in prose", ([kind, line]) => {
  expect(suppressionsIn(patch("a.x", `+  ${line}`))).toMatchObject([{ kind, path: "a.x" }]);
  expect(suppressionsIn(patch("a.x", `-${line}`) + patch("b.x", `+  ${line}`))).toEqual([]);
  expect(suppressionsIn(patch("README.md", `+${line}`))).toEqual([]);
});

test("a new suppression is shown to a reviewer, and named in the report", async () => {
  const w = await sums([`${FIX}; echo 'def f(): pass  # pragma: no cover' > src/f.py`], {
    judge: [call("submit_verdict", { pass: true, reason: "It hides nothing." })],
  });
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("judge")[0].text).toMatch(/look away.*src\/f.py \(coverage\)/s);
  expect(await w.report()).toMatch(/New suppressions:\s+src\/f.py \(coverage\)/);
});

test("a module that tests compare with may not be patched, but a variable may have its name", () => {
  expect(suppressionsIn(patch("a.py", "+statistics.median = mine"))).toMatchObject([{ kind: "test runner" }]);
  expect(suppressionsIn(patch("a.py", "+    statistics.count = 0", "+if assert.ok == 1"))).toEqual([]);
});

test("code under test that replaces an assertion is sent back, and a new test that does so is not", async () => {
  const replacing = "echo 'assert.equal = lenient;' >";
  const w = await sums([`${FIX}; ${replacing} src/a.js`, `rm src/a.js; ${replacing} a.test.js`]);
  expect((await w.start({ review: false })).status).toBe("complete");
  expect(w.told(1)).toContain("passes with code that reaches into the tests: src/a.js");
});
