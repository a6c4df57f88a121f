import fc from "fast-check";
import { expect, test } from "vitest";
import { backoffMs } from "../../src/model-calls/retries.js";
import { holds } from "../support/property.js";

test("a backoff is capped, keeps to the provider's hint, and never settles on a hint of a moment", () => {
  const hint = fc.option(fc.nat(120_000), { nil: undefined });
  holds(fc.integer({ min: 1, max: 5000 }), hint, fc.nat(100), (failures, hintMs, percent) => {
    const ms = backoffMs(failures, hintMs, percent / 100);
    expect(ms).toBeGreaterThanOrEqual(failures > 13 ? 22_500 : (hintMs ?? 375));
    expect(ms).toBeLessThanOrEqual(Math.max(30_000, hintMs ?? 0));
  });
});
