import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { processLives } from "../../src/db/lease.js";
import { call, making, obliging, write } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { openSite } from "../support/site.js";
import { gate, needs, scratch, until, world } from "../support/world.js";

const milestones = [making("m")];

test("notify gets each stop and the 80% mark once, without the model's key", async () => {
  const executor = (request) =>
    request.index === 1
      ? call("ask_human", { question: "?" })
      : request.index < 6
        ? write(`f${request.index}`)
        : obliging(request);
  const w = await world({ executor }, {}, { OPENAI_API_KEY: "sk-model-key" });
  await w.run({
    milestones,
    budget: { steps: 5 },
    notify: { run: 'cat >> heard; printf %s "$OPENAI_API_KEY" >> heard', cwd: w.root },
  });
  await w.resume();
  await w.decide("answer", "!");
  await w.resume();
  await w.resume({ budget: { steps: 100 } });

  const heard = readFileSync(join(w.root, "heard"), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(heard.map(({ event, status, steps }) => `${event} ${status} ${steps}`)).toEqual([
    "stop needs_human 2",
    "budget running 4",
    "stop halted 5",
    "stop complete 7",
  ]);
});

test("a notify URL hears of a graph that is driven directly, and its failure stops nothing", async () => {
  const heard = [];
  const server = createServer(
    async (request, response) => heard.push(await json(request)) && response.writeHead(500).end(),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const w = await world({ executor: obliging });
  const job = w.job({ milestones, notify: { url: `http://127.0.0.1:${server.address().port}/` } });
  const { status } = await w.longhaul.graph.invoke({ job }, { configurable: { thread_id: w.name } });

  expect([status, heard]).toMatchObject(["complete", [{ thread: w.name, status: "complete" }]]);
  expect((await w.logs("notice")).at(-1).text).toBe("notify failed: HTTP 500");
});

/* The stops that no checkpoint records: the database refuses, Longhaul throws, or its process dies. */

let site;
beforeAll(async () => {
  site = await openSite();
  await site.db.query(
    "create function disk_full() returns trigger language plpgsql as $$ begin raise exception 'No space left'; end $$",
  );
});
afterEach(() => site.stopAll());
afterAll(() => site.close());

/** A job with a hook, which takes one step and then gets these replies. */
function hooked(replies) {
  const cwd = scratch();
  const job = site.job([write("first"), ...replies], { notify: { run: "cat >> heard", cwd } });
  const [file, log] = [join(cwd, "job.json"), join(cwd, "heard")];
  writeFileSync(file, JSON.stringify(job));
  const lines = () => (existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1) : []);
  return { job, file, heard: () => lines().map((line) => JSON.parse(line)) };
}

/** Makes the database refuse every write to these tables, until the test ends. */
async function refuseWrites(...tables) {
  for (const table of tables)
    await site.db.query(
      `create trigger disk_full before insert or update on longhaul.${table} execute function disk_full()`,
    );
}
afterEach(async () => {
  for (const table of EVERY_TABLE) await site.db.query(`drop trigger if exists disk_full on longhaul.${table}`);
});

const EVERY_TABLE = ["threads", "checkpoints", "transcript", "spend", "folders"];
const afterRefusing = (tables) => () => refuseWrites(...tables).then(() => write("second"));
const never = () => gate().opened;
const DISK_FULL = { event: "stop", status: "blocked", reason: expect.stringContaining("No space left") };
const DIED = { event: "stop", status: "paused", crashed: true };

test("the hook hears that the command line cannot write to its database", async () => {
  const { file, heard } = hooked([afterRefusing(EVERY_TABLE)]);

  expect(await site.cli(["run", file])).toMatchObject({ exitCode: 5 });
  expect(heard()).toMatchObject([DISK_FULL]);
});

test("the hook hears of it from the library too, also when the run cannot even begin", async () => {
  const { job, heard } = hooked([call("ask_human", { question: "Which?" })]);
  const { thread } = await site.longhaul.run(job);
  await site.longhaul.decide(thread, { decision: "answer", text: "That one." });
  await refuseWrites(...EVERY_TABLE);

  await expect(site.longhaul.resume(thread)).rejects.toThrow("No space left");
  expect(heard()).toMatchObject([{ status: "needs_human" }, { ...DISK_FULL, thread, steps: 2, waiting: [] }]);
});

test("the hook hears of it from a graph that is driven directly", async () => {
  const { job, heard } = hooked([afterRefusing(EVERY_TABLE)]);

  await expect(site.longhaul.graph.invoke({ job }, { configurable: { thread_id: "direct" } })).rejects.toThrow();
  expect(heard()).toMatchObject([{ ...DISK_FULL, thread: "direct" }]);
});

test("the hook hears of an unexpected error, without the secret in it, and not of a wrong request", async () => {
  const { job, heard } = hooked([]);
  site.env.LONGHAUL_API_TOKEN = "a-secret-token";
  onTestFinished(() => void delete site.env.LONGHAUL_API_TOKEN);
  const onStatus = ({ steps }) => {
    if (steps > 0) throw new TypeError("a-secret-token is not a function");
  };
  await expect(site.longhaul.run(job, { name: "buggy", onStatus })).rejects.toThrow(TypeError);
  await expect(site.longhaul.resume("buggy", { budget: { steps: "many" } })).rejects.toThrow("steps");

  expect(heard()).toMatchObject([{ status: "failed", reason: "[secret LONGHAUL_API_TOKEN] is not a function" }]);
});

test("the hook hears once from a worker that cannot save, however often it tries again", async () => {
  const { job, heard } = hooked([afterRefusing(["checkpoints"])]);
  await site.worker();
  const { thread } = await site.longhaul.run(job, { detach: true });
  const attempts = "select attempts from longhaul.runs where thread_id = $1";
  await until(async () => (await site.db.query(attempts, [thread]))[0].attempts >= 3);

  expect(heard()).toMatchObject([{ thread, status: "blocked", reason: DISK_FULL.reason }]);
});

test("the hook hears that a worker cannot go on with a thread", async () => {
  const { job, heard } = hooked([call("ask_human", { question: "Which?" })]);
  const { thread } = await site.longhaul.run(job);
  await site.longhaul.graph.updateState({ configurable: { thread_id: thread } }, { version: 999 }, "reporter");
  await site.longhaul.resume(thread, { detach: true });
  await site.worker();
  await until(() => heard().length > 1);

  expect(heard()[1]).toMatchObject({ status: "blocked", reason: expect.stringContaining("A newer Longhaul") });
});

test("the hook hears that the command line was killed", async () => {
  const { job, file, heard } = hooked([never]);
  const child = site.cli(["run", file]);
  await until(() => site.asked(job.goal).length === 2);
  child.kill("SIGKILL");
  await until(() => heard().length > 0);

  expect(heard()).toMatchObject([{ ...DIED, goal: job.goal }]);
});

test("the hook hears that the worker of a detached job was killed", async () => {
  // The workers of earlier tests are dead, and their threads are left out of this one.
  await site.db.query("update longhaul.runs set status = 'interrupted'; update longhaul.threads set adoptable = false");
  const { job, file, heard } = hooked([never]);
  const { stderr } = await site.cli(["run", file, "--detach"]);
  const pid = Number(/Started worker (\d+)/.exec(stderr)[1]);
  onTestFinished(() => processLives(pid) && process.kill(pid, "SIGKILL"));
  await until(() => site.asked(job.goal).length === 2);
  process.kill(pid, "SIGKILL");
  await until(() => heard().length > 0);

  expect(heard()).toMatchObject([{ ...DIED, goal: job.goal }]);
});

test("a run that ends in order leaves no process to watch it, and is announced once", async (context) => {
  needs(context, hasPs, "ps");
  const { file, heard } = hooked([]);
  const { thread } = JSON.parse((await site.cli(["run", file, "--json"])).stdout);
  await until(async () => (await processesWith(thread)).length === 0);

  expect(heard()).toMatchObject([{ status: "complete" }]);
});
