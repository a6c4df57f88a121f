import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { finish, httpError, making, obliging, write } from "../support/calls.js";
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
