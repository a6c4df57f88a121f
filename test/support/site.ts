import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { Client } from "@langchain/langgraph-sdk";
import { execa } from "execa";
import { expect } from "vitest";
import { openDatabase } from "../../src/db/open.js";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { making, obliging, plan } from "./calls.js";
import { ownDatabase, RUN_CLI, scratch, until } from "./world.js";

/** A database, one scripted model that tells jobs apart by their goals, and the processes that a test file starts. */
export async function openSite() {
  // Workers take any thread that they find, so they cannot share the suite's database.
  const database = await ownDatabase();
  const scripts = new Map();
  const goalOf = ({ text }) => /^# Goal\n(.*)/m.exec(text)[1];
  const asked = (goal) => model.requests.filter((request) => request.role === "executor" && request.goal === goal);
  const model = await scriptedModel({
    delegate: () => "It is so.",
    planner: (request) => scripts.get(goalOf(request))?.plans.shift() ?? plan([making("m")]),
    executor(request) {
      request.goal = goalOf(request);
      const line = scripts.get(request.goal)?.replies[asked(request.goal).length - 1] ?? obliging;
      return typeof line === "function" ? line(request) : line;
    },
  });
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, ...database.env, ...model.env };
  const db = openDatabase(env);
  await db.query("select 1");
  const longhaul = new Longhaul({ env });
  const children = [];

  function cli(args, more = {}) {
    const options = { cwd: scratch(), env: { ...env, ...more }, extendEnv: false, reject: false, stdin: "ignore" };
    const child = execa(process.execPath, [...RUN_CLI, ...args], options);
    children.push(child);
    return child;
  }
  async function firstLine(child, stream, pattern) {
    for await (const line of createInterface(child[stream]))
      if (pattern.test(line)) return child[stream].resume() && line;
    throw new Error((await child).stderr);
  }
  const stopAll = () => Promise.all(children.splice(0).map((child) => child.kill("SIGKILL") && child));

  return {
    ...{ env, db, longhaul, model, cli, asked, stopAll },
    /** A job whose executor gives these replies, and after them does what the milestone asks. */
    job(replies = [], keys = {}, plans = []) {
      const goal = `Job ${randomUUID()}`;
      scripts.set(goal, { replies, plans });
      return { goal, milestones: [making("m")], ...keys };
    },
    async serve(args = [], more = {}) {
      const child = cli(["serve", "--port", "0", "--json", ...args], more);
      const printed = JSON.parse(await firstLine(child, "stdout", /^\{/));
      const client = new Client({
        apiUrl: printed.url,
        apiKey: more.LONGHAUL_API_TOKEN ?? null,
        callerOptions: { maxRetries: 0 },
      });
      const http = async (method, path, body, headers) => {
        const init = {
          method,
          body: JSON.stringify(body),
          headers: { "content-type": "application/json", ...headers },
        };
        const response = await fetch(printed.url + path, init);
        return { status: response.status, headers: response.headers, body: await response.json().catch(() => null) };
      };
      return { ...printed, child, client, http };
    },
    async worker(args = [], more = {}) {
      const child = cli(["worker", ...args], more);
      await firstLine(child, "stderr", /takes up to/);
      return { child };
    },
    async reaches(thread, status) {
      let seen = {};
      await until(async () => {
        seen = await longhaul.status(thread);
        return seen.status === status;
      }).catch(() => expect.fail(`It is ${seen.status}, not ${status}: ${seen.reason}`));
      return seen;
    },
    /** Spares a test the wait for a dead worker's heartbeat and lease to run out. */
    async timePasses() {
      await db.query("update longhaul.job set heartbeat_on = now() - interval '1 minute' where state = 'active'");
      await db.query("update longhaul.threads set lease_expires_at = now() where owner is not null");
    },
    async close() {
      await stopAll();
      await Promise.all([longhaul.close(), db.close(), model.close()]);
      await database.drop();
    },
  };
}

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}
