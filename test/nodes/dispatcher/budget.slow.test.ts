import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { httpError, rawCall, rawReply } from "../../support/calls.js";
import { doing, each, itemOf } from "../../support/items.js";
import { isFirstCall, together } from "../../support/parallel.js";
import { world } from "../../support/world.js";

const models = { default: { price: { input: 0, output: 1000 }, max_output_tokens: 1000 } };

/** Takes two calls for an item, and bills each at this many dollars. */
function billing(dollars) {
  const bill = { dollars: 0, tokens: 0, calls: 0 };
  async function executor(request) {
    await sleep(50);
    const usage = { prompt_tokens: 1000, completion_tokens: Math.min(dollars * 1000, request.body.max_tokens) };
    bill.dollars += usage.completion_tokens / 1000;
    bill.tokens += usage.prompt_tokens + usage.completion_tokens;
    bill.calls++;
    const { name, args } = doing(request)[isFirstCall(request) ? 0 : 1];
    return rawReply({ tool_calls: [rawCall("c", name, JSON.stringify(args))] }, "tool_calls", usage);
  }
  return { bill, executor };
}

test.for([
  ["cost", "dollars", 10],
  ["tokens", "tokens", 25_000],
  ["steps", "calls", 10],
])("8 children finish a few items on a short budget of %s, and never overrun it", async ([limit, billed, total]) => {
  const { bill, executor } = billing(1);
  const w = await world({ executor });
  const halted = await w.run({ models, milestones: [each(8, { parallel: 8 })], budget: { [limit]: total } });

  expect(halted).toMatchObject({ status: "halted", waiting: [{ raise: `${limit}=${2 * total}` }] });
  expect(bill[billed]).toBeLessThanOrEqual(total);
  expect(halted).toMatchObject({ steps: bill.calls, spent: { tokens: bill.tokens, cost: bill.dollars } });
  expect(halted.milestones[0].items).toMatchObject({ done: expect.toSatisfy((done) => done >= 3), failed: 0 });
  if (limit !== "cost") return;
  expect((await w.resume({ budget: { cost: 100 } })).status).toBe("complete");
  expect(bill.calls).toBe(16);
});

test("a child waits while its siblings' reservations are in the way, and gets its whole output limit", async () => {
  const { bill, executor } = billing(0.01);
  const w = await world({ executor });
  const { status } = await w.run({ models, milestones: [each(6, { parallel: 6 })], budget: { cost: 1.5 } });
  expect([status, bill.calls]).toEqual(["complete", 12]);
  expect(new Set(w.asked("executor").map(({ body }) => body.max_tokens))).toEqual(new Set([1000]));
});

test("when the provider pushes back on one child, none calls until the wait is over", async () => {
  let [refusedAt, early] = [0, 0];
  const first = together(4, async (request) => {
    if (itemOf(request) !== "1") return sleep(500).then(() => doing(request)[0]);
    refusedAt = performance.now();
    return httpError(429, "Slow down.", { "retry-after": "2" });
  });
  function executor(request) {
    if (request.index < 4) return first(request);
    early += Number(performance.now() - refusedAt < 2000);
    return doing(request);
  }
  const w = await world({ executor });
  expect([(await w.run({ milestones: [each(6, { parallel: 4 })] })).status, early]).toEqual(["complete", 0]);
});

test("a provider that refuses every child stops the thread after a few, and a resume goes on with all", async () => {
  let isMended = false;
  const w = await world({ executor: (request) => (isMended ? doing(request) : httpError(401, "Incorrect API key.")) });
  const blocked = await w.run({ milestones: [each(7, { parallel: 2 })] });
  expect(blocked).toMatchObject({
    status: "blocked",
    reason: expect.stringMatching(/^Item 1 \(and \d more\): .*Incorrect API key/),
  });
  expect(blocked.children.length).toBeLessThan(6);
  isMended = true;
  expect((await w.resume()).status).toBe("complete");
});
