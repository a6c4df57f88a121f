import { expect, test } from "vitest";
import { behindHandle } from "../../src/tools/handles.js";

test("a long result is stored whole, in lines short enough to page", async () => {
  const text = `${"é😀".repeat(5000)}\n\nend`;
  let stored = "";
  const shown = await behindHandle(text, 1000, async (whole) => {
    stored = whole;
    return 7;
  });
  expect([shown.length <= 1000, shown.isWellFormed(), stored.isWellFormed()]).toEqual([true, true, true]);
  expect(stored.replaceAll("\n", "")).toBe(text.replaceAll("\n", ""));
  expect(Math.max(...stored.split("\n").map((line) => [...line].length))).toBe(300);
});
