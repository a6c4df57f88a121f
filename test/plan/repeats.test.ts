import { expect, test } from "vitest";
import { withoutTimings } from "../../src/plan/repeats.js";

test.for([
  ["✖ adds (1.234ms)\nℹ duration_ms 51.2", "✖ adds (0.9ms)\nℹ duration_ms 148.77"],
  ["==== 1 failed in 0.03s ====\n<Cart at 0x7f3a2c0011d0>", "=== 1 failed in 12.31s ===\n<Cart at 0x7f99aa0411f0>"],
  ["✕ adds (3 ms)\nTime: 0.4 s", "✕ adds\nTime: 1.25 s"],
  ["Start at 14:05:38\n/tmp/pytest-1/a.txt (node:12)", "Start at 14:06:01\n/tmp/pytest-22/a.txt (node:340)"],
])("two runs of a failing test are the same but for their timings: %j", ([first, second]) => {
  expect(withoutTimings(first)).toBe(withoutTimings(second));
  expect(withoutTimings(`${first} expected 3`)).not.toBe(withoutTimings(`${second} expected 4`));
});
