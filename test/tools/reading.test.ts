import fc from "fast-check";
import { expect, test } from "vitest";
import { pageChars, sizesFor } from "../../src/models/sizes.js";
import { splice } from "../../src/tools/edit-file.js";
import { holds } from "../support/property.js";

test("replace_all is the same as replacing each occurrence, with either line end", () => {
  const text = (...units) => fc.array(fc.constantFrom(...units), { minLength: 1 }).map((parts) => parts.join(""));
  holds(text("a", "b", "é", "\n"), fc.constantFrom("a", "ab", "a\nb"), text("x", "\n"), (file, from, to) => {
    fc.pre(file.includes(from) && file.includes("\n"));
    for (const form of [(plain) => plain, (plain) => plain.replaceAll("\n", "\r\n")]) {
      const { edited } = splice(Buffer.from(form(file)), from, to, true);
      expect(edited.toString()).toBe(form(file.replaceAll(from, to)));
    }
  });
});

test("a page grows with the window, and shrinks with the room that is left in it", () => {
  const sizes = (window) => sizesFor({ context: { max_tokens: 1e6 } }, { window, maxOutputTokens: 1000 });
  expect([10_000, 100_000, 1e6].map((window) => pageChars(sizes(window), 0))).toEqual([6300, 62_999, 200_000]);
  expect([80_000, 99_000].map((used) => pageChars(sizes(100_000), used))).toEqual([28_500, 16_000]);
});
