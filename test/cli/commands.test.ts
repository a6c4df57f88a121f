import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, httpError, making } from "../support/calls.js";
import { CLI, scratch, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];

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
