import fc from "fast-check";
import { expect, test } from "vitest";
import { exact } from "../../src/web/format.js";
import { holds } from "../support/property.js";

test("spelling out hidden characters leaves none, and keeps the value of JSON", () => {
  holds(fc.string({ unit: "binary" }), (text) => {
    const shown = exact(JSON.stringify(`${text}\u202e\u00a0`));
    expect([JSON.parse(shown), /[\p{C}\u00a0]/u.test(shown)]).toEqual([`${text}\u202e\u00a0`, false]);
  });
});
