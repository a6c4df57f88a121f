import { expect, test } from "vitest";
import { subsumedBy } from "../../src/checks/subsumed.js";

test.for([
  ["npx jest test/a.test.js", "npx jest"],
  ["npm test -- 'src/a.spec.ts'", "npm test"],
  ["pytest -q tests/test_a.py tests/test_b.py", "pytest -q"],
])("`%s` is part of `%s`", ([run, whole]) => {
  expect(subsumedBy({ run }, [{ file: "a" }, { run: whole }])).toEqual({ run: whole });
});

test.for([
  [{ run: "sh check.sh data/a.csv" }, { run: "sh check.sh" }],
  [{ run: "npx jest --coverage test/a.test.js" }, { run: "npx jest" }],
  [{ run: "npx jest test/a.test.js && test -e test/out" }, { run: "npx jest" }],
  [{ run: "npx jest test/a.test.js", matches: "3 passed" }, { run: "npx jest" }],
  [{ run: "npx jest test/a.test.js" }, { run: "npx jest", junit: "junit.xml", ratchet: true }],
])("%j asks for more than %j", ([check, wider]) => {
  expect(subsumedBy(check, [wider])).toBeUndefined();
});
