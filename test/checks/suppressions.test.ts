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
