import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { openDatabase } from "../../src/db/open.js";
import { Longhaul } from "../../src/index.js";
import { openShell } from "../../src/sandbox/shell.js";
import { scriptedModel } from "../../src/testing/index.js";
import { emptyDatabase } from "./empty-database.js";

export const suite = JSON.parse(process.env.LONGHAUL_TEST);
export const REPOSITORY = resolve(import.meta.dirname, "../..");
export const CLI = join(REPOSITORY, "dist/cli/main.js");
/** Node's arguments for the CLI. In so short a process, the optimizing compiler costs more time than it saves. */
export const RUN_CLI = ["--no-opt", CLI];
export const onServer = "LONGHAUL_DATABASE_URL" in suite.env;

export const scratch = () => mkdtempSync(join(suite.root, "t-"));

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** A database for a test that cannot share the suite's. */
export const ownDatabase = () => emptyDatabase(scratch(), suite.blank);

export function database(env = suite.env) {
  const db = openDatabase(env);
  onTestFinished(() => db.close());
  return db;
}

/** A folder, a scripted model and a Longhaul on the suite's database. All but the model is real. */
export async function world(script = {}, files = {}, extraEnv = {}, supplied = {}) {
  const root = scratch();
  const folder = join(root, "work");
  mkdirSync(folder);
  writeFiles(folder, files);
  const model = await scriptedModel(script);
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, ...suite.env, ...model.env, ...extraEnv };
  const longhaul = new Longhaul({ env, ...supplied });
  const name = `t-${randomUUID()}`;
  const close = () => Promise.all([longhaul.close(), model.close()]);
  onTestFinished(close);

  const workspace = { path: folder };
  const job = (keys = {}) => ({
    goal: "Do the job.",
    approve: [],
    ...keys,
    workspace: { ...workspace, ...keys.workspace },
  });
  const cli = (args, options = {}) => {
    const child = execa(process.execPath, [...(options.node ?? []), ...RUN_CLI, ...args], {
      cwd: options.cwd ?? folder,
      env: { ...env, ...options.env },
      extendEnv: false,
      reject: false,
      stdin: "ignore",
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  };
  return {
    ...{ root, folder, workspace, model, env, longhaul, name, job, cli, close },
    run: (keys, options) => longhaul.run(job(keys), { name, ...options }),
    resume: (options) => longhaul.resume(name, options),
    decide: (decision, text, id, more) => longhaul.decide(name, { decision, text, id, ...more }),
    report: async () => (await longhaul.report(name)).report,
    logs: async (kind) => (await longhaul.logs(name, { limit: 1e5 })).filter((line) => line.kind === kind),
    results: async () =>
      (await longhaul.logs(name, { limit: 1e5 })).flatMap(({ kind, text }) => (kind === "result" ? text : [])),
    asked: (role) => model.requests.filter((request) => request.role === role),
    read: (path) => readFileSync(join(folder, path), "utf8"),
    has: (path) => existsSync(join(folder, path)),
    /** The names in a folder of the thread's checkout. */
    listCheckout: async (path = ".") => readdirSync(join((await longhaul.status(name)).checkout, path)),
    write: (more) => writeFiles(folder, more),
    /** Writes the job beside the folder, and returns the arguments that run it. */
    runArgs(keys) {
      writeFiles(root, { "job.json": JSON.stringify(job(keys)) });
      return ["run", join(root, "job.json"), "--name", name, "--json"];
    },
  };
}

/** Has a world's jobs work in its folder, and not aside. */
export function inPlace(w) {
  w.workspace.isolation = "none";
  return w;
}

/** A costly condition, such as a query, is asked less often, so that it leaves the cores to what it waits for. */
export async function until(condition) {
  const giveUpAt = performance.now() + 120_000;
  while (performance.now() < giveUpAt) {
    const asked = performance.now();
    if (await condition()) return;
    await sleep(20 + Math.min(10 * (performance.now() - asked), 300));
  }
  throw new Error(`Never came true: ${condition}`);
}

/** A promise that a test settles, to hold a scripted reply back. */
export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** Skips a test whose program is missing, and says so. In CI that is a failure. */
export function needs(context, present, what) {
  if (!present && process.env.CI) throw new Error(`${what} is missing`);
  context.skip(!present, `${what} is missing`);
}

const trial = { sandbox: "auto", network: false, env: [], timeout: "1m" };
export const hasSandbox = (await openShell(trial, scratch(), suite.env.LONGHAUL_HOME, process.env)).confined;
