import { expect, test } from "vitest";
import { isUsageLimit, msUntilLimitLifts } from "../../src/executors/agent/usage-limit.js";

const NOW = Date.parse("2026-12-31T10:00:00Z");
const minutes = (text, earlier = 0) => Math.round(msUntilLimitLifts(text, NOW, earlier) / 60_000);

test.each([
  ["You've hit your session limit · resets 1:50pm (Europe/Berlin)", 170],
  ["You've hit your limit · resets 4am (America/New_York)", 23 * 60],
  ["You've hit your weekly limit · resets Jan 2, 12am (UTC)", 38 * 60],
  ["You've hit your usage limit. Try again in 1 day 2 hours 5 minutes.", 26 * 60 + 5],
  [`Claude AI usage limit reached|${NOW / 1000 + 3600}`, 60],
])("%s", (text, wait) => {
  expect([isUsageLimit(text), minutes(text)]).toEqual([true, wait]);
});

test("a time without a zone is this machine's", () => {
  const wait = (new Date(2027, 0, 3, 15, 5).getTime() - NOW) / 60_000;
  expect(minutes("You've hit your usage limit. Try again at Jan 3rd, 2027 3:05 PM.")).toBe(wait);
});

test("with no time, or one that has just passed, the waits grow to an hour", () => {
  expect([0, 1, 2, 9].map((earlier) => minutes('{"codexErrorInfo":"usageLimitExceeded"}', earlier))).toEqual([
    5, 10, 20, 60,
  ]);
  expect(minutes("You've hit your limit · resets 9:59am (UTC)")).toBe(5);
});
