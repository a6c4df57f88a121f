import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { ChatOpenAIResponses } from "@langchain/openai";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { fireCron } from "../../src/threads/workers/crons.js";
import { call, finish, making, obliging, read } from "../support/calls.js";
import { hosted } from "../support/hosted.js";
import { doing, each, itemOf } from "../support/items.js";
import { together } from "../support/parallel.js";
import { EXPLANATION, SAFETY_EVENTS, safetyStop, streamOf } from "../support/safety.js";
import { openSite } from "../support/site.js";
import { gate, until, world } from "../support/world.js";

const milestones = [making("m")];
const STOPPED = { status: "blocked", reason: expect.stringContaining(EXPLANATION), waiting: [{ safety: true }] };

const item = { type: "function_call", call_id: "c", name: "write_file", arguments: '{"path":"x","content":""}' };
const afterACall = streamOf([{ type: "response.output_item.done", item }, ...SAFETY_EVENTS]);

test.for([
  ["as HTTP 403", safetyStop],
  ["in a stream", afterACall],
])("a safety stop %s blocks the thread, and only a resume goes on", async ([, stop]) => {
  const w = await hosted("openai", { executor: [call("list_files", {}), stop, obliging] });
  const status = await w.run({ milestones, budget: { outage: "6h" } });
  expect(status).toMatchObject(STOPPED);
  expect(status.reason).not.toMatch(/OPENAI_API_KEY|Carry on/);
  expect(w.has("x")).toBe(false);

  // This is what a crontab does.
  expect(await w.run({ milestones, budget: { outage: "6h" } })).toMatchObject(STOPPED);
  expect((await w.cli(w.runArgs({ milestones, budget: { outage: "6h" } }).slice(0, 2))).exitCode).toBe(5);
  expect(w.server.requests).toHaveLength(2);

  expect((await w.resume()).status).toBe("complete");
  expect(w.server.requests[2].body.input).toEqual(w.server.requests[1].body.input);
});

test("the owner is given the id of the request that was stopped", async () => {
  const w = await world({ executor: [safetyStop] });
  expect((await w.run({ milestones })).reason).toContain("request req_7");
});

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("a stopped prompt is not sent again without its pictures", async () => {
  const files = { "a.png": Buffer.from(PIXEL, "base64") };
  const w = await hosted("openai", { executor: [read("a.png"), safetyStop, obliging] }, { files });

  expect(await w.run({ milestones })).toMatchObject(STOPPED);
  expect(JSON.stringify(w.server.requests[1].body)).toContain("input_image");
  expect(w.server.requests).toHaveLength(2);
});

test("a stopped prompt is not sent again without its demand for a call", async () => {
  const w = await world({ executor: ["I will.", { ...safetyStop, status: 400 }, obliging] });

  expect(await w.run({ milestones })).toMatchObject(STOPPED);
  expect(w.model.requests.map(({ body }) => body.tool_choice)).toEqual([undefined, "required"]);
});

test.for([
  ["planner", "planner", {}, obliging],
  ["delegate", "delegate", { milestones }, () => call("delegate", { question: "Why?" })],
  ["summarizer", "summarizer", { milestones: [making("a"), making("b")] }, obliging],
  ["judge of a check", "judge", { milestones: [making("m", { checks: [{ judge: "It is good." }] })] }, obliging],
  ["reviewer", "judge", { milestones, review: true }, obliging],
])("a safety stop of the %s is the thread's last call", async ([, role, job, executor]) => {
  const w = await hosted("openai", { executor, [role]: () => safetyStop });

  expect(await w.run(job)).toMatchObject(STOPPED);
  expect(w.asked(role)).toEqual([w.server.requests.at(-1)]);
});

test("a safety stop of the embedding model stops the thread", async () => {
  const server = createServer((_request, response) => response.writeHead(403).end(JSON.stringify(safetyStop.body)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const w = await world({ executor: [call("recall", { query: "keys" }), obliging] });
  const embeddings = { model: "vectors", base_url: `http://127.0.0.1:${server.address().port}` };

  expect(await w.run({ milestones, models: { embeddings } })).toMatchObject(STOPPED);
});

test("a safety stop that a supplied model throws in mid-stream is not retried", async () => {
  const w = await hosted("openai", {
    executor: [streamOf([{ type: "error", error: safetyStop.body.error }]), finish()],
  });
  const { OPENAI_API_KEY: apiKey, OPENAI_BASE_URL: baseURL } = w.env;
  const model = new ChatOpenAIResponses({ model: "m", apiKey, streaming: true, configuration: { baseURL } });
  const longhaul = new Longhaul({ env: w.env, models: { default: model } });
  onTestFinished(() => longhaul.close());

  expect(await longhaul.run(w.job({ milestones }))).toMatchObject(STOPPED);
  expect(w.server.requests).toHaveLength(1);
});

test("the safety stops of parallel items stop the whole job, and one resume lifts all that it reported", async () => {
  const w = await world({ executor: together(2, (request) => (request.index < 2 ? safetyStop : doing(request))) });
  const job = { milestones: [each(["a", "b", "c"], { parallel: 2 })] };
  const status = await w.run(job);
  expect(status).toMatchObject(STOPPED);
  expect(status.reason).toMatch(/^Item a: .*\nItem b: /);

  expect(await w.run(job)).toMatchObject(STOPPED);
  expect(w.model.requests.map(itemOf).sort()).toEqual(["a", "b"]);
  expect((await w.resume()).status).toBe("complete");
});

test("an item's safety stop that the owner has not been told of is reported, and not lifted", async () => {
  const pause = new AbortController();
  const executor = (request) => {
    if (request.index > 0) return doing(request);
    pause.abort();
    return safetyStop;
  };
  const w = await world({ executor: together(2, executor) });
  const job = { milestones: [each(["a", "b"], { parallel: 2 })] };
  expect((await w.run(job, { signal: pause.signal })).status).toBe("paused");

  expect(await w.resume()).toMatchObject(STOPPED);
  expect(w.model.requests).toHaveLength(2);
});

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
