// What many waiting threads cost the server. The model is scripted; all else is real.
//
//   node bench/waiting.js [threads]      Set LONGHAUL_DATABASE_URL to an empty database to measure a server.
//
// A hundred threads are really run to a question. The rest are copies of their rows, under new ids.

import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@langchain/langgraph-sdk";
import { execaNode } from "execa";
import { openDatabase } from "../dist/db/open.js";
import { scriptedModel } from "../dist/testing/index.js";
import { median } from "./harness.js";

const many = Number(process.argv[2] ?? 10_000);
const model = await scriptedModel({ executor: () => ({ name: "ask_human", args: { question: "Which?" } }) });
const env = {
  ...process.env,
  ...model.env,
  LONGHAUL_HOME: join(mkdtempSync(join(tmpdir(), "longhaul-bench-")), "home"),
};
const db = openDatabase(env);
const server = execaNode(join(import.meta.dirname, "../dist/cli/main.js"), ["serve", "--port", "0", "--json"], {
  env,
  reject: false,
});
const { url } = JSON.parse((await server.iterable({ preserveNewlines: true })[Symbol.asyncIterator]().next()).value);
const client = new Client({ apiUrl: url, apiKey: null });
const start = () =>
  client.runs.wait(null, "longhaul", {
    input: { job: { goal: "Ask.", milestones: [{ id: "m", checks: [{ file: "m" }] }] } },
  });

const operations = {
  "threads.search, a page of 20": () => client.threads.search({ limit: 20 }),
  "the same, of those that wait": () => client.threads.search({ limit: 20, status: "interrupted" }),
  "/longhaul/threads, a page of 20": () =>
    fetch(`${url}/longhaul/threads?limit=20`).then((response) => response.json()),
  "a new run, up to its question": start,
};

async function medians() {
  const result = {};
  for (const [name, operation] of Object.entries(operations)) {
    const times = [];
    for (let trial = 0; trial < 41; trial++) {
      const began = performance.now();
      await operation();
      times.push(performance.now() - began);
    }
    result[name] = median(times);
  }
  return result;
}

async function multiply(times) {
  const tables = [
    "threads",
    "checkpoints",
    "checkpoint_blobs",
    "checkpoint_writes",
    "transcript",
    "outputs",
    "spend",
    "folders",
    "packs",
    "runs",
    "run_events",
  ];
  for (const table of tables) {
    const columns = await db.query(
      `select column_name as name, data_type as type from information_schema.columns
       where table_schema = 'longhaul' and table_name = $1 and is_identity = 'NO' and is_generated = 'NEVER'`,
      [table],
    );
    const values = columns.map(({ name, type }) =>
      ["id", "thread_id", "path"].includes(name) ? `md5(${name}::text || copy)::uuid::${type}` : `"${name}"`,
    );
    const order = table === "checkpoints" ? "order by seq" : "";
    await db.query(
      `insert into longhaul.${table} (${columns.map(({ name }) => `"${name}"`)}) select ${values} from longhaul.${table}, generate_series(1, ${times}) as copy ${order}`,
    );
  }
  await db.query("analyze");
}

for (let made = 0; made < 60; made += 10) await Promise.all(Array.from({ length: 10 }, start));
const few = await medians();
await multiply(Math.ceil(many / (await client.threads.count())) - 1);
const waiting = await client.threads.count({ status: "interrupted" });
const lots = await medians();
console.log(`About 100 waiting threads against ${waiting}, on ${db.label}. Medians of 41:`);
console.table(
  Object.fromEntries(
    Object.keys(few).map((name) => [
      name,
      {
        "few, ms": Math.round(few[name]),
        "many, ms": Math.round(lots[name]),
        ratio: Number((lots[name] / few[name]).toFixed(2)),
      },
    ]),
  ),
);
server.kill("SIGTERM");
await Promise.all([server, db.close(), model.close()]);
