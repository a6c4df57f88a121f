import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { call, finish, httpError, making, obliging, plan, shell, write } from "../support/calls.js";
import { runs } from "../support/processes.js";
import { CLI, gate, needs, scratch, until, world, writeFiles } from "../support/world.js";

test.for([
  ["goal: x\nbudget:\n  stepz: 5\n", 'job.yaml:3: budget.stepz: unknown key. The nearest known key is "steps"'],
  ["goal: x\n\ndone_when: npm test\n", "job.yaml:3: done_when: expected array, received string"],
  ["goal: x\nworkspace:\n  path: nowhere\n", /job.yaml:3: workspace.path: \/.*nowhere does not exist/],
  [
    "goal: x\nbudget:\n  deadline: 2020-01-01T00:00Z\n",
    "job.yaml:3: budget.deadline: 2020-01-01T00:00:00.000Z is in the past",
  ],
  [
    "goal: x\nbudget: { cost: 5 }\nmodels: { default: { model: mystery } }\n",
    'job.yaml:2: budget.cost: the price of "mystery"',
  ],
  ["goal: x\ntools: { shell: { env: [OPENAI_API_KEY] } }\n", "job.yaml:2: tools.shell.env: OPENAI_API_KEY is one of"],
  ["goal: x\n", "job.yaml:1: models.default.model: no model is named. Set LONGHAUL_MODEL"],
])("the bad job %j exits 2 with the place and the cause, and touches nothing", async ([source, message]) => {
  const cwd = scratch();
  writeFiles(cwd, { "job.yaml": source });
  const env = { PATH: process.env.PATH, LONGHAUL_HOME: join(cwd, "home") };
  const result = await execa("node", [CLI, "run", "job.yaml"], { cwd, env, extendEnv: false, reject: false });

  expect([result.exitCode, result.stdout]).toEqual([2, ""]);
  expect(result.stderr).toMatch(message);
  expect(existsSync(env.LONGHAUL_HOME)).toBe(false);
});

test.for([
  ["frobnicate"],
  ["run"],
  ["run", "a.yaml", "--goal", "x"],
  ["run", "missing.yaml"],
  ["status", "nobody"],
  ["reject", "t"],
])("bad usage exits 2: %s", async (args) => {
  expect(await (await world()).cli(args)).toMatchObject({ exitCode: 2, stdout: "" });
});

test("a server that cannot be reached exits 5, and its password is not printed", async () => {
  const w = await world();
  const closed = new URL(w.env.OPENAI_BASE_URL).host;
  await w.model.close();
  const result = await w.cli(w.runArgs({ milestones }), {
    env: { LONGHAUL_DATABASE_URL: `postgres://me:hunter2@${closed}/db` },
  });

  expect([result.exitCode, JSON.parse(result.stdout).status]).toEqual([5, "blocked"]);
  expect(result.stdout + result.stderr).not.toContain("hunter2");
});

test("init writes a job that doctor accepts, and never overwrites one", async () => {
  const w = await world({ executor: [finish(), httpError(401, "Incorrect API key")] });
  expect((await w.cli(["init"])).exitCode).toBe(0);
  expect((await w.cli(["init"])).exitCode).toBe(2);

  expect(await w.cli(["doctor", "longhaul.yaml"])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("answers and calls tools"),
  });
  expect(await w.cli(["doctor"])).toMatchObject({ exitCode: 5, stdout: expect.stringContaining("Incorrect API key") });
});

test("doctor tries the model that --model names", async () => {
  const w = await world();
  await w.cli(["doctor", "--model", "another"]);
  expect(w.model.requests.map(({ body }) => body.model)).toEqual(["another"]);
});

const milestones = [making("m")];

test("a goal goes from plan to approval to question to a verified result, each stop naming the next command", async () => {
  const w = await world(
    {
      planner: [plan(milestones, { protect: ["spec"] })],
      executor: [call("ask_human", { question: "Which colour?" }), obliging],
    },
    { spec: "" },
  );
  const keyless = { env: { LONGHAUL_MODEL: undefined, OPENAI_BASE_URL: undefined } };

  const first = await w.cli(["run", "--goal", "Make m.", "--check", "test -e m", "--name", w.name]);
  expect(first.stderr).toMatch(
    /^Folder +\/.*work, where the work lands.*\nModel +scripted at .*\nSandbox .*\nBudget +1000 steps/,
  );
  expect(first).toMatchObject({
    exitCode: 3,
    stdout: expect.stringContaining(`Next: longhaul approve ${w.name} p1 &&`),
  });
  expect(await w.cli(["approve", w.name, "p7"], keyless)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("p1"),
  });
  expect((await w.cli(["approve", w.name, "p1"], keyless)).exitCode).toBe(0);
  expect(await w.cli(["resume", w.name], keyless)).toMatchObject({
    exitCode: 3,
    stdout: expect.stringContaining("longhaul answer"),
  });
  expect((await w.cli(["answer", w.name, "deep", "blue"], keyless)).exitCode).toBe(0);

  const last = await w.cli(["resume", w.name, "--json"]);
  const status = JSON.parse(last.stdout);
  expect(last.exitCode).toBe(0);
  expect(status).toMatchObject({ name: w.name, status: "complete", steps: 2, workspace: w.folder, waiting: [] });

  const look = async (...args) => (await w.cli(args, keyless)).stdout;
  expect(JSON.parse(await look("status", status.thread.slice(0, 8), "--json"))).toEqual(status);
  expect(await look("ls")).toMatch(new RegExp(`${status.thread.slice(0, 8)} .* complete +1/1`));
  expect(await look("logs", w.name, "-f")).toMatch(/q2: answer by .*\n +deep blue.*step 2: write_file m/s);
  expect(await w.cli(["verify", w.name], keyless)).toMatchObject({ exitCode: 0 });
  w.write({ spec: "weakened" });
  expect(await w.cli(["verify", w.name], keyless)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("spec (changed)"),
  });
  await execa("rm", ["m"], { cwd: w.folder });
  expect(await look("verify", w.name)).toContain("FAILED: run `test -e m`");
});

test("escape sequences from a model or a tool never reach the terminal", async () => {
  const evil = "\x1b]0;owned\x07\x1b[2J\x9b31m\rgone";
  const w = await world({
    planner: [plan([making("m", { title: evil })])],
    executor: [evil, shell(`printf '${evil}'; false`), obliging],
  });
  const outputs = [await w.cli(w.runArgs({ goal: evil }))];
  for (const command of ["status", "logs", "report"]) outputs.push(await w.cli([command, w.name]));

  for (const { stdout, stderr } of outputs) {
    expect(stdout).toContain("gone");
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n\t]/u);
  }
});

test("the demo shows a plan, a false claim, a compaction, a kill and the report, and says what is scripted", async () => {
  const w = await world();
  const { exitCode, stdout, stderr } = await w.cli(["demo"], { env: { LONGHAUL_MODEL: undefined, TMPDIR: w.root } });

  expect(exitCode).toBe(0);
  expect(stderr).toMatch(
    /scripted stand-in.*Plan: 2 milestones.*check FAILED.*Compacted.*kill -9.*Undid an interrupted step/s,
  );
  expect(stderr.split("CHANGES.md holds:")[1].match(/No more lost cents/g)).toHaveLength(1);
  expect(stdout).toMatch(/^# complete/);
});

test("on a terminal the plan is approved in place, and the live view shows the run", async (context) => {
  needs(context, await runs("tmux", "-V"), "tmux");
  const held = gate();
  const w = await world({
    planner: [plan([making("a"), making("b")])],
    executor: [obliging, finish(), (request) => held.opened.then(() => obliging(request))],
  });
  const tmux = (...args) =>
    execa("tmux", ["-u", "-S", join(w.root, "tmux"), ...args], { env: { ...w.env, LANG: "C.UTF-8" } });
  const screen = async () => (await tmux("capture-pane", "-p")).stdout;
  await tmux(
    "new-session",
    "-d",
    "-x",
    "100",
    "-y",
    "60",
    "-c",
    w.folder,
    "sh",
    "-c",
    '"$@"; echo "exit $?"; sleep 600',
    "sh",
    process.execPath,
    CLI,
    "run",
    "--goal",
    "Make both.",
  );
  onTestFinished(() => tmux("kill-server"));

  await until(async () => (await screen()).includes("Approve this plan?"));
  await tmux("send-keys", "Enter");
  const panel =
    /✓ a: Make a\n▸ b: Make b \(attempt 2\)\n.*executor is thinking.*\n✗ file `b`: b does not exist.\n2\/1000 steps.*\ncontext [█░]{20} /;
  await until(async () => panel.test(await screen()));
  held.open();
  await until(async () => (await screen()).includes("exit "));
  expect(await screen()).toMatch(/complete\. .*exit 0/s);
  expect(await screen()).not.toContain("is thinking");
});

test("demo --live runs the same job on the configured model", async () => {
  const fixes = [
    write("src/money.js", 'export const toCents = (text) => Math.round(text.replace(",", "") * 100);'),
    write(
      "src/split.js",
      "export const split = (c, n) => Array.from({ length: n }, (_, i) => Math.ceil((c - i) / n));",
    ),
    write("CHANGES.md", "Both faults are now mended."),
    finish(),
  ];
  const w = await world({
    planner: [plan([{ id: "fix", checks: [{ run: "node --test" }] }])],
    executor: ({ body }) => fixes[body.messages.length / 2 - 1],
  });
  const { exitCode, stderr } = await w.cli(["demo", "--live"], { env: { TMPDIR: w.root } });

  expect(exitCode).toBe(0);
  expect(stderr).toMatch(/^This demo uses your configured model.*kill -9/s);
  w.model.assertFollowed();
});

test("--name continues an unfinished thread, reprints a finished one for free, and refuses a changed job", async () => {
  const w = await world({ executor: [httpError(402, "Insufficient balance", {}), obliging] });
  const args = w.runArgs({ milestones });
  const codes = [];
  for (let time = 0; time < 3; time++) codes.push((await w.cli(args)).exitCode);

  expect(codes).toEqual([5, 0, 0]);
  w.model.assertFollowed();
  expect(await w.cli(w.runArgs({ milestones, goal: "Other." }))).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("has changed"),
  });
});

test("a halt exits 4 and prints a command that works", async () => {
  const w = await world({ executor: [write("m"), finish()] });
  const { exitCode, stdout } = await w.cli(w.runArgs({ milestones, budget: { steps: 1 } }).slice(0, -1));
  expect(exitCode).toBe(4);
  expect(await w.cli(["resume", w.name, "--budget", "step=9"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('"steps"'),
  });
  expect((await w.cli(/Next: longhaul (.*)/.exec(stdout)[1].split(" "))).exitCode).toBe(0);
});
