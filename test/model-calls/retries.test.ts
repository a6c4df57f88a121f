import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { backoffMs } from "../../src/model-calls/retries.js";
import { finish, httpError, making, obliging, write } from "../support/calls.js";
import { holds } from "../support/property.js";
import { world } from "../support/world.js";

const milestones = [making("m")];

test("passing failures are retried, lasting ones block within a bound, and a resume goes on", async () => {
  const failures = [
    httpError(429, "slow down"),
    httpError(503, "busy"),
    { status: 200, body: { error: { message: "upstream" } } },
  ];
  const w = await world({ executor: [...failures, write("m"), ...Array(7).fill(httpError(500, "on fire")), finish()] });

  expect(await w.run({ milestones })).toMatchObject({
    status: "blocked",
    steps: 1,
    reason: expect.stringContaining("on fire"),
  });
  expect(await w.resume()).toMatchObject({ status: "complete", steps: 2 });
  w.model.assertFollowed();
});

test("requests_per_minute is one queue for all threads that share a key", async () => {
  const w = await world({ executor: [obliging] }, {}, { OPENAI_API_KEY: randomUUID() });
  const job = { goal: "g", milestones, models: { default: { requests_per_minute: 1 } }, budget: { time: "8s" } };
  const statuses = await Promise.all([0, 1].map(() => w.longhaul.run(job)));

  // The second thread's turn is a minute away, long after its time is up.
  expect(statuses.map(({ steps }) => steps).sort()).toEqual([0, 1]);
  w.model.assertFollowed();
});

test("a backoff is capped, keeps to the provider's hint, and never settles on a hint of a moment", () => {
  const hint = fc.option(fc.nat(120_000), { nil: undefined });
  holds(fc.integer({ min: 1, max: 5000 }), hint, fc.nat(100), (failures, hintMs, percent) => {
    const ms = backoffMs(failures, hintMs, percent / 100);
    expect(ms).toBeGreaterThanOrEqual(failures > 13 ? 22_500 : (hintMs ?? 375));
    expect(ms).toBeLessThanOrEqual(Math.max(30_000, hintMs ?? 0));
  });
});
