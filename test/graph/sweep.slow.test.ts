import { expect, test } from "vitest";
import { call, finish } from "../support/calls.js";
import { finishDespite, UNCUT } from "../support/sweep.js";
import { hasSandbox, needs } from "../support/world.js";

test("cut off at every database write and on both sides of every action, the job ends as it does uncut", {
  timeout: 900_000,
}, async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const uncut = await finishDespite({});
  expect(uncut.outcome).toEqual(UNCUT);
  expect(uncut.summaries).toBe(1);

  let cuts = 0;
  const sweep = async (when) => {
    const cut = await finishDespite(when);
    expect({ when, ...cut.outcome }).toEqual({ when, ...uncut.outcome });
    expect(cut.calls).toBeLessThanOrEqual(uncut.calls + cut.cuts);
    cuts += cut.cuts;
    return cut.cuts;
  };
  for (const side of ["before", "after"]) expect(await sweep({ side: () => side })).toBe(4);
  // Each pass cuts every superstep at its n-th write. A shell or file call lies between two writes.
  for (let write = 0; (await sweep({ write })) > 0; write++);
  expect(cuts).toBeGreaterThan(100);
});

test.for([true, false])(
  "cut off before or after each of 6 payments, each is paid once (reconcile: %s)",
  async (reconcile) => {
    const people = Array.from({ length: 6 }, (_, index) => `p${index}`);
    const executor = () => [...people.map((to) => call("pay", { to })), finish()];
    const keys = { milestones: [{ id: "m", checks: [{ file: "log" }] }] };
    const side = (line) => (Number(line.slice(5)) % 2 === 0 ? "before" : "after");
    const { outcome, cuts } = await finishDespite({ side }, { executor, keys, reconcile, approve: false });

    expect([cuts, outcome.journal]).toEqual([6, people.map((to) => `pay ${to}`)]);
    expect(outcome.doubts).toEqual(reconcile ? [] : people);
  },
);
