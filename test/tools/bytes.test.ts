import fc from "fast-check";
import { expect, test } from "vitest";
import { splice } from "../../src/tools/edit-file.js";
import { inFormOf } from "../../src/tools/text-file.js";
import { holds } from "../support/property.js";

test("whichever tool changes one line among mixed line ends, every other line keeps its bytes", () => {
  const lines = fc.array(fc.tuple(fc.constantFrom("", "}", "é"), fc.constantFrom("\n", "\r\n")), { maxLength: 6 });
  holds(lines, lines, fc.constantFrom("", "\ufeff"), (above, below, bom) => {
    const [head, tail] = [above, below].map((some) => some.flat().join(""));
    const file = `${bom}start\r\n${head}old\n${tail}end\n`;
    const seen = file.replaceAll("\r", "");
    const rewritten = seen.replace("old", "new").replace(bom, "");
    for (const result of [inFormOf(file, rewritten), splice(Buffer.from(file), seen, rewritten).edited.toString()])
      expect(result.replace(/new\r?\n/, "old\n")).toBe(file);
  });
  expect(splice(Buffer.from("a  \r\nb\r\n"), "a\nb", "a\nc").edited.toString()).toBe("a  \r\nc\r\n");
  expect(splice(Buffer.from("a  \nb\n"), "a  \nb", "a\nb").edited.toString()).toBe("a\nb\n");
});
