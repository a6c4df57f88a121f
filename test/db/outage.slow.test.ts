import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { making, obliging, shell } from "../support/calls.js";
import { stopHelper } from "../support/helper.js";
import { openSite } from "../support/site.js";
import { database, gate, needs, onServer, suite, until, world } from "../support/world.js";

async function ridesOut(outage) {
  const w = await world({
    executor: [shell("echo one >> log"), () => outage().then(() => shell("echo two >> log")), obliging],
  });
  const { exitCode, stdout } = await w.cli(w.runArgs({ milestones: [making("m")] }));

  expect([exitCode, JSON.parse(stdout).steps, w.read("log")]).toEqual([0, 3, "one\ntwo\n"]);
  w.model.assertFollowed();
}

if (onServer) {
  test("connections dropped during a model call cost no step", async () => {
    const db = database();
    const others = "datname = current_database() and pid <> pg_backend_pid()";
    await ridesOut(() => db.query(`select pg_terminate_backend(pid) from pg_stat_activity where ${others}`));
  });

  test("a server restarted during a model call costs no step", async (context) => {
    const command = process.env.LONGHAUL_TEST_RESTART_COMMAND;
    needs(context, command, "LONGHAUL_TEST_RESTART_COMMAND");
    await ridesOut(() => execa("sh", ["-c", command], { stdio: "ignore" }));
  });
} else {
  test("an embedded database killed during a model call comes back, and costs no step", async () => {
    await ridesOut(() => stopHelper(suite.env.LONGHAUL_HOME, "SIGKILL"));
  });
}

test("a worker with 20 runs dies, the database restarts during the takeover, and all 20 end", async (context) => {
  const command = process.env.LONGHAUL_TEST_RESTART_COMMAND;
  needs(context, !onServer || command, "LONGHAUL_TEST_RESTART_COMMAND");
  const site = await openSite();
  onTestFinished(() => site.close());
  const restarted = gate();
  const later = (request) => restarted.opened.then(() => obliging(request));
  const jobs = Array.from({ length: 20 }, () => site.job([() => gate().opened, later]));
  const threads = [];
  for (const job of jobs) threads.push((await site.longhaul.run(job, { detach: true })).thread);

  await site.worker(["--workers", "20"]);
  await until(() => site.model.requests.length === 20);
  await site.stopAll();
  await site.timePasses();
  await site.worker(["--workers", "20"]);
  await until(async () => (await site.db.query("select from longhaul.runs where attempts = 2")).length > 0);
  await (onServer ? execa("sh", ["-c", command], { stdio: "ignore" }) : stopHelper(site.env.LONGHAUL_HOME, "SIGKILL"));
  restarted.open();
  for (const thread of threads) expect((await site.reaches(thread, "complete")).steps).toBe(1);
});

test("statements that are waiting for a connection when it is lost are sent again", async () => {
  const db = database();
  await db.query("select 1");
  const many = Array.from({ length: 30 }, (_, index) => db.query("select $1::int as index, pg_sleep(0.05)", [index]));
  await many[0];
  const others = "datname = current_database() and pid <> pg_backend_pid() and query like '%pg_sleep%'";
  await (onServer
    ? database().query(`select pg_terminate_backend(pid) from pg_stat_activity where ${others}`)
    : stopHelper(suite.env.LONGHAUL_HOME, "SIGKILL"));
  expect((await Promise.all(many)).map(([{ index }]) => index)).toEqual([...many.keys()]);
});
