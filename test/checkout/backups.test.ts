import fc from "fast-check";
import { expect, test } from "vitest";
import { thoseThatFit } from "../../src/checkout/backups/choice.js";
import { holds } from "../support/property.js";

test("the copies that are chosen fit their room, and no small file gives way to a larger one", () => {
  const candidates = fc.uniqueArray(fc.record({ path: fc.stringMatching(/^[a-z]{1,4}$/), bytes: fc.nat(100) }), {
    selector: ({ path }) => path,
  });
  holds(candidates, fc.nat(300), (all, bytes) => {
    const chosen = thoseThatFit(all, { bytes, files: 100 });
    const [kept, left] = [true, false].map((is) =>
      all.filter(({ path }) => chosen.has(path) === is).map((each) => each.bytes),
    );
    const used = kept.reduce((sum, size) => sum + size, 0);
    expect(used).toBeLessThanOrEqual(bytes);
    for (const size of left) expect([size >= Math.max(0, ...kept), used + size > bytes]).toEqual([true, true]);
  });
});
