import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJunit } from "../../src/check-results/junit.js";
import { compare, knownAtStart, objectionTo } from "../../src/check-results/test-results.js";
import { holds } from "../support/property.js";

test("results pass exactly if no test that ran before is gone or skipped, and none fails that must not", () => {
  const statuses = fc.dictionary(fc.constantFrom("a", "b", "c"), fc.constantFrom("passed", "failed", "skipped"));
  const results = (all) => Object.entries(all).map(([name, status]) => ({ name, status, isNoTest: false }));
  holds(statuses, statuses, fc.boolean(), fc.boolean(), (before, after, ratchet, hashed) => {
    const stillRun = Object.keys(before).every(
      (name) => before[name] === "skipped" || ["passed", "failed"].includes(after[name]),
    );
    const mayFail = (name) => ratchet && before[name] !== "passed";
    const expected = stillRun && Object.keys(after).every((name) => after[name] !== "failed" || mayFail(name));
    expect(objectionTo(compare(knownAtStart(results(before), hashed), results(after)), ratchet) === undefined).toBe(
      expected,
    );
  });
});

const report = (...cases) => `<testsuites><testsuite name="s">${cases.join("")}</testsuite></testsuites>`;

test("a failure with `]]>` in it, as Node writes one, is read", () => {
  const failure = '<testcase name="a"><failure>x[y[0]]> 1 <![CDATA[ ok ]]></failure></testcase>';
  expect(parseJunit(report(failure))).toMatchObject([{ status: "failed" }]);
});
