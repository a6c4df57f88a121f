import { expect, test } from "vitest";
import { suppressionsIn } from "../../src/checks/suppressions.js";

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

test("a module that tests compare with may not be patched, but a variable may have its name", () => {
  expect(suppressionsIn(patch("a.py", "+statistics.median = mine"))).toMatchObject([{ kind: "test runner" }]);
  expect(suppressionsIn(patch("a.py", "+    statistics.count = 0", "+if assert.ok == 1"))).toEqual([]);
});
