import { execa } from "execa";
import { expect, test } from "vitest";
import { making, obliging, shell } from "../support/calls.js";
import { stopHelper } from "../support/helper.js";
import { database, needs, onServer, suite, world } from "../support/world.js";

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
