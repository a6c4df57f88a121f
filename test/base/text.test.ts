import fc from "fast-check";
import { expect, test } from "vitest";
import { clip, inert } from "../../src/base/text.js";
import { holds } from "../support/property.js";

test("clipped text keeps within its limit, and inert text holds no control character", () => {
  holds(fc.string({ unit: "binary", maxLength: 100, size: "max" }), fc.nat(60), (text, max) => {
    expect(clip(text, max).length).toBeLessThanOrEqual(max);
    expect(inert(`\x1b[2J\r${text}`)).not.toMatch(/[^\P{Cc}\n\t]/u);
  });
});
