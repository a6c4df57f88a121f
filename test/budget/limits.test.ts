import { expect, test } from "vitest";
import { making, obliging, rawReply, write } from "../support/calls.js";
import { gate, until, world } from "../support/world.js";

const endless = (steps) => (request) => (request.index < steps ? write(`f${request.index}`) : obliging(request));
const milestones = [making("m")];
const priced = { default: { price: { input: 100, output: 500 } } };

test.for([
  ["steps", 4, ({ steps }) => steps],
  ["tokens", 9000, ({ spent }) => spent.tokens],
  ["cost", 0.9, ({ spent }) => spent.cost],
])("the %s budget halts within its limit, with a report, and a new total resumes", async ([key, limit, spentOf]) => {
  const w = await world({ executor: endless(12) });
  const halted = await w.run({ milestones, models: priced, budget: { [key]: limit, currency: "eur" } });

  expect(halted).toMatchObject({
    status: "halted",
    spent: { currency: "EUR" },
    waiting: [{ kind: "stopped", raise: `${key}=${limit * 2}` }],
  });
  expect(spentOf(halted)).toBeLessThanOrEqual(limit);
  expect(spentOf(halted)).toBeGreaterThan(limit / 2);
  expect(await w.report()).toContain("added   f0");

  const calls = w.model.requests.length;
  expect((await w.resume()).status).toBe("halted");
  expect(w.model.requests).toHaveLength(calls);
  expect(await w.resume({ budget: { [key]: String(limit * 100) } })).toMatchObject({ status: "complete", steps: 13 });
});

test("a model that always fills its output limit cannot overrun the budget", async () => {
  const executor = ({ body }) =>
    rawReply({ content: "…" }, "length", { prompt_tokens: 1000, completion_tokens: body.max_tokens });
  const w = await world({ executor });
  const { status, spent } = await w.run({ milestones, budget: { tokens: 15_000 } });

  expect(status).toBe("halted");
  expect(spent.tokens).toBeGreaterThan(14_000);
  expect(spent.tokens).toBeLessThanOrEqual(15_000);
});

test("a call that is cut off stays charged at its reservation", async () => {
  const w = await world({ executor: [() => gate().opened] });
  const pause = new AbortController();
  const running = w.run({ milestones }, { signal: pause.signal });
  await until(() => w.model.requests.length === 1);
  pause.abort();

  expect(await running).toMatchObject({ status: "paused", steps: 0 });
  expect((await running).spent.tokens).toBeGreaterThan(8192);
  expect(await w.report()).toContain("1 lost call");
});
