import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, making, obliging, shell, write } from "../support/calls.js";
import {
  CLI,
  database,
  gate,
  hasSandbox,
  needs,
  onServer,
  processesWith,
  REPOSITORY,
  until,
  world,
} from "../support/world.js";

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
  // Each kill costs a start-up, so this takes every fourth. sweep.test.ts cuts at every write.
  for (; ; write += 4) {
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

test.for(["auto", "off"])(
  "kill -9 during a long command, sandbox %s, ends it and puts the files back",
  async (sandbox, context) => {
    needs(context, hasSandbox || sandbox === "off", "a sandbox");
    const marker = `sleep 7${process.pid}`;
    const w = await world(
      { executor: [shell(`echo line >> log; test -e ignored || ${marker}`), obliging] },
      { ".gitignore": "ignored", log: "" },
    );
    const first = w.cli(w.runArgs({ milestones, tools: { shell: { sandbox } } }));
    await until(() => w.read("log") === "line\n");
    first.kill("SIGKILL");
    await first;
    await until(async () => (await processesWith(marker)).length === 0);
    expect(await w.longhaul.status(w.name)).toMatchObject({ status: "paused" });

    w.write({ ignored: "" });
    expect((await w.resume()).status).toBe("complete");
    // Outside a sandbox a command may have done anything, so the model decides whether to run it again.
    expect(w.read("log")).toBe(sandbox === "auto" ? "line\n" : "");
    expect(w.asked("executor")[1].latest).toContain(
      sandbox === "auto" ? "Exit code 0" : "effects outside them are unknown",
    );
  },
);

test("of two resumes at once, one runs and the other exits 7", async () => {
  const held = gate();
  const w = await world({ executor: [write("x"), (request) => held.opened.then(() => obliging(request))] });
  await w.run({ milestones, budget: { steps: 1 } });
  const both = [0, 1].map(() => w.cli(["resume", w.name, "--budget", "steps=9", "--json"]));

  const loser = await Promise.race(both);
  expect([loser.exitCode, JSON.parse(loser.stdout).status]).toEqual([7, "running"]);
  held.open();
  expect((await Promise.all(both)).map(({ exitCode }) => exitCode).sort()).toEqual([0, 7]);
  w.model.assertFollowed();
});

test("a second thread in the same folder exits 7, and leaves no thread behind", async () => {
  const held = gate();
  const w = await world({ executor: [(request) => held.opened.then(() => obliging(request))] }, { "sub/a": "" });
  const running = w.run({ milestones });
  await until(() => w.model.requests.length === 1);

  const args = w.runArgs({ milestones, workspace: { path: join(w.folder, "sub") } }).with(3, `${w.name}-2`);
  expect((await w.cli(args)).exitCode).toBe(7);
  await expect(w.longhaul.status(`${w.name}-2`)).rejects.toThrow("no thread");
  held.open();
  await running;
});

test("an owner that was frozen past its lease wakes to write nothing and start no tool", async () => {
  const held = gate();
  const w = await world({ executor: [() => held.opened.then(() => write("stale")), obliging] });
  const frozen = w.cli(w.runArgs({ milestones }));
  await until(() => w.model.requests.length === 1);
  frozen.kill("SIGSTOP");
  held.open();
  await database().query("update longhaul.threads set lease_expires_at = now() where name = $1", [w.name]);
  const finished = await w.resume();
  const log = await w.longhaul.logs(w.name);

  frozen.kill("SIGCONT");
  expect((await frozen).exitCode).toBe(7);
  expect(w.has("stale")).toBe(false);
  expect(await w.longhaul.status(w.name)).toEqual(finished);
  expect(await w.longhaul.logs(w.name)).toEqual(log);
});

test.for([
  ["lets a short command finish", "sleep 1", "line\n"],
  ["undoes a long one", "sleep 600", ""],
])("Ctrl-C pauses with exit 130, and %s", async ([, wait, log]) => {
  const w = await world({ executor: [shell(`echo line >> log; ${wait}`)] }, { log: "" });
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
  const w = await world({ executor: [shell("echo started >> log; until [ -e go ]; do sleep 0.1; done"), obliging] });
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
