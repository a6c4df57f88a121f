import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, making, obliging, shell, write } from "../support/calls.js";
import { CLI, database, hasSandbox, inPlace, needs, onServer, REPOSITORY, until, world } from "../support/world.js";

const milestones = [making("m")];

test("kill -9 after a database write costs at most one model call, and each line lands once", {
  timeout: 900_000,
}, async (context) => {
  needs(context, hasSandbox, "a sandbox");
  // Chosen from the prompt alone, so that a repeated call gets the same reply.
  const executor = ({ body }) =>
    body.messages.length === 2 ? shell("echo one >> log") : [shell("echo two >> log"), finish()];
  const job = { milestones: [{ id: "m", checks: [{ file: "log", contains: "two" }] }] };
  const node = ["--import", join(REPOSITORY, "test/support/kill-at-write.js")];

  let write = onServer ? 3 : 1;
  // Each kill costs a start-up, so this takes every thirteenth. graph/sweep.slow.test.ts cuts at every write.
  for (; ; write += 13) {
    const w = await world({ executor });
    const killed = await w.cli(w.runArgs(job), { node, env: { KILL_AT_WRITE: String(write) } });
    const { status } = await w.run(job);
    expect({ write, status, log: w.read("log") }).toEqual({ write, status: "complete", log: "one\ntwo\n" });
    expect(w.model.requests.length).toBeLessThanOrEqual(3);
    await w.close();
    if (killed.signal !== "SIGKILL") break;
  }
  expect(write).toBeGreaterThan(25);
});

test.for([
  ["lets a short command finish", "sleep 1", "line\n"],
  ["undoes a long one", "sleep 600", ""],
])("Ctrl-C pauses with exit 130, and %s", async ([, wait, log]) => {
  const w = await world({ executor: [shell(`echo line >> log; ${wait}`)] }, { log: "" }).then(inPlace);
  const child = w.cli(w.runArgs({ milestones }).slice(0, -1));
  await until(() => w.read("log") === "line\n");
  child.kill("SIGINT");

  expect(await child).toMatchObject({
    exitCode: 130,
    stdout: expect.stringContaining(`Next: longhaul resume ${w.name}`),
  });
  expect(w.read("log")).toBe(log);
  w.model.assertFollowed();
});

test("a process whose clock is a minute behind still advances the thread", async () => {
  const w = await world({ executor: [write("a"), write("b"), obliging] });
  await w.run({ milestones, budget: { steps: 1 } });
  const node = ["--import", "data:text/javascript,const{now}=Date;Date.now=()=>now()-60000"];

  expect((await w.cli(["resume", w.name, "--budget", "steps=2"], { node })).exitCode).toBe(4);
  expect(await w.resume({ budget: { steps: 9 } })).toMatchObject({ status: "complete", steps: 3 });
  w.model.assertFollowed();
});

test("an owner renews its lease during a long command, which is started once", async () => {
  const w = await world({
    executor: [shell("echo started >> log; until [ -e go ]; do sleep 0.1; done"), obliging],
  }).then(inPlace);
  const running = w.run({ milestones });
  await until(() => w.has("log"));
  await database().query("update longhaul.threads set lease_expires_at = now() where name = $1", [w.name]);
  await until(async () => (await w.longhaul.status(w.name)).status === "running");

  await expect(w.resume()).rejects.toThrow("is running this thread");
  w.write({ go: "" });
  expect([(await running).status, w.read("log")]).toEqual(["complete", "started\n"]);
});

test.for(["workspace", "snapshots"])(
  "a full disk under the %s is a clear stop, and resumes once space is freed",
  async (part, context) => {
    needs(context, hasSandbox && process.platform === "linux", "bubblewrap");
    const content = randomBytes(300_000).toString("base64");
    const w = await world({ executor: [[write("m", content), finish()]] });
    const small = part === "workspace" ? w.folder : join(w.env.LONGHAUL_HOME, "snapshots");
    const script = `head -c 1900000 /dev/zero > "$SMALL/.DS_Store"; "$@"; rm "$SMALL/.DS_Store"; "$@"; wc -c < ${w.folder}/m`;
    const mount = ["--dev-bind", "/", "/", "--size", "2100000", "--tmpfs", small];
    const run = [process.execPath, CLI, ...w.runArgs({ milestones, tools: { shell: { sandbox: "off" } } })];
    const { stdout } = await execa("bwrap", [...mount, "sh", "-c", script, "sh", ...run], {
      env: { ...w.env, SMALL: small },
    });

    expect(stdout.split("\n").map((line) => JSON.parse(line))).toMatchObject([
      { status: "failed", reason: expect.stringMatching(/is full|No space left/) },
      { status: "complete" },
      content.length,
    ]);
  },
);
