import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { billing, draft, pay, RECONCILE } from "../support/billing.js";
import { call, obliging } from "../support/calls.js";

const free = { approve: false };
const ids = ({ waiting }) => waiting.map(({ id }) => id);

test("the same payment asked for sixty times is made once, and gets its receipt each time", async () => {
  const reordered = call("billing__pay", { amount: 100, to: "ann" });
  const w = await billing({ executor: [[pay("ann"), ...Array(58).fill(reordered)], pay("ann"), obliging] });
  expect(ids(await w.start())).toEqual(["a1"]);
  await w.decide("approve");

  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual(["pay ann 100"]);
  expect(w.asked("executor")[2].latest).toMatch(/Already done.*\{"paid":100\}/s);
});

test("a business key holds across threads and refuses other arguments, where a hash holds only within one", async () => {
  const tools = { pay: { ...free, key: `${randomUUID()}:{to}` } };
  const first = await billing({ executor: [[pay("ann"), draft("ann")], obliging] }, tools);
  await first.start();
  const second = await billing({ executor: [[pay("ann"), draft("ann"), pay("ann", 5)], obliging] }, tools, {
    journal: first.journalFile,
  });
  await second.start();

  expect(first.journal()).toEqual(["pay ann 100", "draft ann", "draft ann"]);
  expect(second.asked("executor")[1].latest).toMatch(
    /Already done.*Refused: the key .*:ann was already used with other arguments/s,
  );
});

test.for([
  ["die-before", "reconcile", RECONCILE],
  ["die-after", "reconcile", RECONCILE],
  ["die-before", "pass_key_as", { pass_key_as: "idempotency_key" }],
  ["die-after", "pass_key_as", { pass_key_as: "idempotency_key" }],
  ["hang", "reconcile", RECONCILE],
])("a server that does %s is restarted, and with %s the payment is made once", async ([to, , how]) => {
  const w = await billing({ executor: [pay(to), obliging] }, { pay: { ...free, ...how } }, { timeout: "3s" });

  expect((await w.start()).status).toBe("complete");
  expect(w.journal()).toEqual([`pay ${to} 100`]);
  if (how.pass_key_as) expect(JSON.stringify(w.asked("executor")[0].body.tools)).not.toContain("idempotency_key");
});

test.for([
  ["die-after", "--happened"],
  ["die-before", "--not-happened"],
  ["hang", "--happened"],
])("with no way to ask, %s is in doubt until a person says %s", async ([to, finding]) => {
  const w = await billing({ executor: [pay(to), obliging] }, { pay: free }, { timeout: "3s" });
  expect(await w.start()).toMatchObject({
    status: "needs_human",
    waiting: [{ id: "i1", kind: "in_doubt", args: { to } }],
  });
  expect((await w.resume({ yes: true })).status).toBe("needs_human");
  expect(await w.report()).toContain("outcome unknown: billing__pay");

  expect((await w.cli(["resolve", w.name, "i1", finding])).exitCode).toBe(0);
  expect((await w.resume()).status).toBe("complete");
  expect(w.journal()).toEqual([`pay ${to} 100`]);
});
