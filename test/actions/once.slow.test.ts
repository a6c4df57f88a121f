import { expect, test } from "vitest";
import { billing, pay, RECONCILE } from "../support/billing.js";
import { obliging } from "../support/calls.js";

const free = { approve: false };

test("a call that the target refuses, or that does not fit its schema, takes no key", async () => {
  const w = await billing({ executor: [[pay("nobody"), pay("nobody"), pay("ann", "lots")], obliging] }, { pay: free });
  expect((await w.start()).status).toBe("complete");
  expect((await w.logs("result")).slice(0, 3).map(({ text }) => text)).toEqual([
    '"no such account"',
    '"no such account"',
    expect.stringContaining("/amount must be number"),
  ]);
});

test("a server that dies at every try is given up on", async () => {
  const w = await billing({ executor: [pay("die-always"), obliging] }, { pay: { ...free, ...RECONCILE } });
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain("It did not happen: the server billing died");
});
