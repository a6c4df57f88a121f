import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { fireCron } from "../../src/threads/workers/crons.js";
import { obliging } from "../support/calls.js";
import { safetyStop } from "../support/safety.js";
import { openSite } from "../support/site.js";
import { gate, until } from "../support/world.js";

let site;
let server;
beforeAll(async () => {
  site = await openSite();
  server = await site.serve();
});
afterAll(() => site.close());

test("a run that was queued behind a safety stop does not lift it", async () => {
  const queued = gate();
  const job = site.job([() => queued.opened.then(() => safetyStop), obliging]);
  const { thread } = await site.longhaul.run(job, { detach: true });
  await until(() => site.asked(job.goal).length === 1);
  const { runs } = server.client;
  const next = await runs.create(thread, "longhaul", { input: { goal: "Go on." }, multitaskStrategy: "enqueue" });
  queued.open();
  await runs.join(thread, next.run_id);

  expect((await site.longhaul.status(thread)).status).toBe("blocked");
  expect(site.asked(job.goal)).toHaveLength(1);
});

test.for([
  ["resume --detach", ({ thread }) => site.longhaul.resume(thread, { detach: true })],
  ["the server's resume", ({ thread }) => server.http("POST", `/longhaul/threads/${thread}/resume`, {})],
  [
    "a decision that names the stop",
    ({ thread, waiting: [{ id }] }) =>
      server.client.runs.create(thread, "longhaul", { command: { resume: { id, decision: "continue" } } }),
  ],
])("%s has a worker go on from a safety stop", async ([, resume]) => {
  const job = site.job([safetyStop, obliging]);
  const stopped = await site.longhaul.run(job);
  expect(stopped.status).toBe("blocked");

  await resume(stopped);
  await site.reaches(stopped.thread, "complete");
  expect(site.asked(job.goal)).toHaveLength(2);
});

test("a cron starts no thread while one of its threads stands at a safety stop", async () => {
  const input = { job: site.job([safetyStop]) };
  const { cron_id } = await server.client.crons.create("longhaul", { schedule: "0 0 29 2 *", input });
  const fire = async () => {
    const thread = randomUUID();
    await fireCron(site.db, undefined, cron_id, thread);
    return thread;
  };
  const threads = () => server.client.threads.count({ metadata: { cron_id } });
  const first = await fire();
  await site.reaches(first, "blocked");

  await fire();
  expect(await threads()).toBe(1);

  await site.longhaul.cancel(first);
  await fire();
  expect(await threads()).toBe(2);
});
