import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { processLives } from "../../../src/db/lease.js";
import { defineCheck, Longhaul } from "../../../src/index.js";
import { call, httpError, obliging, shell, write } from "../../support/calls.js";
import { hasPs, processesWith } from "../../support/processes.js";
import { openSite } from "../../support/site.js";
import { gate, hasSandbox, needs, onServer, scratch, until } from "../../support/world.js";

let site;
beforeAll(async () => {
  site = await openSite();
});
afterEach(() => site.stopAll());
afterAll(() => site.close());

const queue = async (job) => (await site.longhaul.run(job, { detach: true })).thread;
const logOf = async (thread) => readFileSync(join((await site.longhaul.status(thread)).workspace, "log"), "utf8");
const asked = (job, count) => until(() => site.asked(job.goal).length >= count);
const ask = call("ask_human", { question: "Which?" });

function jobFile(job) {
  const file = join(scratch(), "job.json");
  writeFileSync(file, JSON.stringify(job));
  return file;
}

/** Ends a thread's sleep by its own clock. */
async function wakeNow(thread) {
  const { graph } = site.longhaul;
  const config = { configurable: { thread_id: thread } };
  const [waiting] = (await graph.getState(config)).values.waiting;
  await graph.updateState(config, { waiting: [{ ...waiting, wake_at: new Date().toISOString() }] }, "reporter");
}

test("--detach starts one worker, which goes on after a decision and exits when all is done", async () => {
  const { exitCode, stdout, stderr } = await site.cli(["run", jobFile(site.job([ask])), "--detach", "--json"]);
  const pid = Number(/Started worker (\d+)/.exec(stderr)[1]);
  onTestFinished(() => processLives(pid) && process.kill(pid, "SIGKILL"));
  const { thread, status } = JSON.parse(stdout);
  expect([exitCode, status]).toEqual([0, "running"]);
  await site.reaches(thread, "needs_human");

  expect((await site.cli(["worker", "--check"])).exitCode).toBe(0);
  const other = await site.cli(["run", jobFile(site.job()), "--detach", "--json"]);
  expect(other.stderr).not.toContain("Started worker");
  await site.longhaul.decide(thread, { decision: "answer", text: "That one." });
  for (const each of [thread, JSON.parse(other.stdout).thread]) await site.reaches(each, "complete");
  await until(() => !processLives(pid));
  expect((await site.cli(["worker", "--check"])).exitCode).toBe(1);
});

test("a 429 with a wait of one hour parks and holds no worker, wakes by the queue, and never if cancelled", async () => {
  await site.worker(["--workers", "1"]);
  const jobs = [1, 2].map(() => site.job([httpError(429, "Slow down.", { "retry-after": "3600" })]));
  const [cancelled, woken] = [await queue(jobs[0]), await queue(jobs[1])];
  for (const thread of [cancelled, woken]) await site.reaches(thread, "sleeping");
  await site.reaches(await queue(site.job()), "complete");
  await site.longhaul.cancel(cancelled);

  // An hour passes: for the queue, and for the thread's own clock.
  const delayed = "from longhaul.job where state = 'created' and start_after > now() + interval '55 minutes'";
  await until(
    async () =>
      new Set((await site.db.query(`select data->>'thread' as id ${delayed}`)).map(({ id }) => id)).size === 2,
  );
  await wakeNow(woken);
  await site.db.query(`update longhaul.job set start_after = now() where id in (select id ${delayed})`);
  await site.reaches(woken, "complete");
  expect([(await site.longhaul.status(cancelled)).status, site.asked(jobs[0].goal).length]).toEqual(["cancelled", 1]);
});

test("SIGTERM finishes the call and hands the thread on, to a worker with an empty disk", async () => {
  const held = gate();
  const job = site.job([
    shell("echo one >> log"),
    () => held.opened.then(() => shell("echo two >> log")),
    shell("echo three >> log"),
  ]);
  const { child } = await site.worker();
  const thread = await queue(job);
  await asked(job, 2);
  child.kill("SIGTERM");
  child.stderr.once("data", held.open);
  expect([(await child).exitCode, site.asked(job.goal).length]).toEqual([0, 2]);

  for (const folder of ["workspaces", "snapshots"]) rmSync(join(site.env.LONGHAUL_HOME, folder), { recursive: true });
  await site.worker();
  await site.reaches(thread, "complete");
  expect([await logOf(thread), site.asked(job.goal).length]).toEqual(["one\ntwo\nthree\n", 4]);
});

test("SIGTERM while a provider's outage is waited out hands the thread on, with the rest of the wait", async () => {
  const job = site.job([write("a"), httpError(529, "Overloaded", { "retry-after": "59" })]);
  const { child } = await site.worker();
  const thread = await queue(job);
  await until(async () => (await site.longhaul.status(thread)).outage);
  const { outage } = await site.longhaul.status(thread);
  child.kill("SIGTERM");
  expect([(await child).exitCode, site.asked(job.goal).length]).toEqual([0, 2]);
  const { wake_at } = await site.longhaul.status(thread);
  expect((Date.parse(wake_at) - Date.parse(outage.next_try)) / 60_000).toBeCloseTo(0, 0);

  // The wait passes: for the thread's own clock, for its run, and for the queue.
  await wakeNow(thread);
  await site.db.query("update longhaul.runs set not_before = now() where thread_id = $1", [thread]);
  await site.db.query("update longhaul.threads set due_at = now() where id = $1", [thread]);
  await site.worker();
  expect((await site.reaches(thread, "complete")).steps).toBe(2);
  const runs = await site.db.query("select attempts from longhaul.runs where thread_id = $1", [thread]);
  expect([runs, site.asked(job.goal).length]).toEqual([[{ attempts: 2 }], 3]);
});

test.runIf(onServer)("a private folder that another worker has outdated is not taken for a person's edit", async () => {
  const job = site.job([shell("echo one >> log"), ask, shell("echo two >> log"), ask]);
  const { thread } = await site.longhaul.run(job);
  const elsewhere = new Longhaul({ env: { ...site.env, LONGHAUL_HOME: scratch() } });
  onTestFinished(() => elsewhere.close());
  for (const longhaul of [elsewhere, site.longhaul]) {
    await longhaul.decide(thread, { decision: "answer", text: "Go on." });
    await longhaul.resume(thread);
  }
  expect(await logOf(thread)).toBe("one\ntwo\n");
});

test("a killed worker's thread and a killed command's are picked up, and one that needs its program is not", async () => {
  const jobs = [1, 2].map(() => site.job([shell("echo one >> log"), () => gate().opened]));
  await site.worker();
  const queued = await queue(jobs[0]);
  site.cli(["run", jobFile(jobs[1]), "--name", "foreground"]);
  for (const job of jobs) await asked(job, 2);
  await site.stopAll();

  const program = new Longhaul({ env: site.env, checks: [defineCheck({ name: "mine", run: () => true })] });
  onTestFinished(() => program.close());
  const { thread: own } = await program.run(site.job([ask]));
  await program.decide(own, { decision: "answer", text: "That one." });

  await site.worker();
  for (const thread of [queued, "foreground"]) {
    await site.reaches(thread, "complete");
    expect(await logOf(thread)).toBe("one\n");
  }
  expect(await program.status(own)).toMatchObject({ status: "paused", steps: 1 });
});

test("a frozen worker's command is ended at the takeover, and the worker wakes to write nothing", async (context) => {
  needs(context, hasPs, "ps");
  needs(context, hasSandbox, "a sandbox");
  const marker = `sleep 8${process.pid}`;
  const folder = scratch();
  writeFileSync(join(folder, ".gitignore"), "ran.log");
  const job = site.job([shell(`echo one >> log; test -e ran.log || { touch ran.log; ${marker}; }`)], {
    workspace: { path: folder },
  });
  const { child: frozen } = await site.worker();
  const thread = await queue(job);
  await until(async () => (await processesWith(marker)).includes(marker));
  frozen.kill("SIGSTOP");
  await site.timePasses();
  const { child: other } = await site.worker();
  await site.reaches(thread, "complete");
  expect([await processesWith(marker), await logOf(thread)]).toEqual([[], "one\n"]);

  other.kill("SIGTERM");
  await other;
  const records = () =>
    Promise.all([
      site.longhaul.logs(thread),
      site.longhaul.history(thread),
      site.db.query("select * from longhaul.runs where thread_id = $1", [thread]),
    ]);
  const before = await records();
  frozen.kill("SIGCONT");
  await site.reaches(await queue(site.job()), "complete");
  expect(await records()).toEqual(before);
});

test("a tool that crashes its worker every time stops its run with a reason, and spares the run beside it", async () => {
  const pidFile = join(scratch(), "pid");
  const server = [process.execPath, join(import.meta.dirname, "../../support/fatal-server.js"), pidFile];
  const fatal = site.job([call("fatal__crash", {})], { mcp: { fatal: { command: server } } });
  const never = () => gate().opened;
  const beside = site.job([never, never, never]);
  const [thread, neighbour] = [await queue(fatal), await queue(beside)];

  let deaths = 0;
  for (let dead = true; dead; deaths += Number(dead)) {
    if (deaths > 0) await site.timePasses();
    writeFileSync(pidFile, "");
    const child = site.cli(["worker"]);
    // The first three workers die during the neighbour's call. The fourth tries the two runs apart, and a reply that
    // was still being held back then would keep the fatal run waiting for ever.
    if (deaths < 3) await asked(beside, deaths + 1);
    writeFileSync(pidFile, String(child.pid));
    dead = false;
    void child.then(() => {
      dead = true;
    });
    await until(async () => dead || (await site.longhaul.status(thread)).status === "failed");
  }
  expect([deaths, (await site.longhaul.status(thread)).reason]).toEqual([
    4,
    expect.stringMatching(/worker died .* in a row/),
  ]);
  await site.reaches(neighbour, "complete");

  rmSync(pidFile);
  await site.longhaul.resume(thread, { detach: true });
  await site.reaches(thread, "complete");
});

test("a worker keeps to the model of the shell that started a thread, and sends its own key nowhere else", async () => {
  await site.worker([], {
    LONGHAUL_MODEL: "other",
    OPENAI_BASE_URL: "http://127.0.0.1:1/v1",
    OPENAI_API_KEY: "the-workers-own-key",
  });
  const job = site.job([write("a"), obliging]);
  await site.reaches(await queue(job), "complete");
  expect(site.asked(job.goal)[0]).toMatchObject({
    body: { model: "scripted" },
    headers: { authorization: "Bearer none" },
  });
});

test("a worker that dies just after its claim leaves an orphan like any other", async () => {
  const thread = await queue(site.job());
  const owner = { machine: "far", pid: 1, claim: "" };
  const sql = "update longhaul.threads set owner = $2, lease_expires_at = now(), due_at = null where id = $1";
  await site.db.query(sql, [thread, owner]);
  await site.worker();
  await site.reaches(thread, "complete");
});
