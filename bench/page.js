// How long the page takes to open a large thread, against a small one, in Chromium. The model is scripted.
//
//   node bench/page.js steps [chromium]      LONGHAUL_DATABASE_URL names the database that long.js has filled.
//   node bench/page.js items [chromium]      Makes threads of 20 and of 1,000 parallel items, unless they are there.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execaNode } from "execa";
import { chromium } from "playwright-core";
import { Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { median, round } from "./harness.js";

const [mode = "steps", executablePath = "/usr/bin/chromium"] = process.argv.slice(2);
const env = { LONGHAUL_HOME: join(mkdtempSync(join(tmpdir(), "longhaul-page-")), "home"), ...process.env };
const PARALLEL = 8;

/** Each view, and what shows that all of it is there. */
const both = {
  "The thread, with its charts": ["", "figure:nth-of-type(2) svg", ".log li"],
  "Its log": ["log", ".log li"],
  "Its report": ["report", ".report section", "figure svg"],
};
const { threads, views } = {
  steps: {
    threads: ["short", "long"],
    views: { ...both, "Time travel, at step 50": ["past/step:50", ".points li", ".prompt li"] },
  },
  items: {
    threads: ["20 items", "1000 items"],
    views: { ...both, "Its board": ["items", ".lane li", ".ended li"], "Its changes": ["changes", ".files .diff"] },
  },
}[mode];

/** The last few items ask a question, so that the board has some that are open. */
async function makeItems(name) {
  const total = Number.parseInt(name, 10);
  const model = await scriptedModel({
    executor({ milestone }) {
      const item = Number(milestone.split(".")[1]);
      if (item > total - PARALLEL) return { name: "ask_human", args: { question: "This one too?" } };
      return [{ name: "write_file", args: { path: `out/${item}`, content: "Done.\n" } }, { name: "finish_milestone" }];
    },
  });
  const longhaul = new Longhaul({ env: { ...env, ...model.env } });
  const milestones = [{ id: "all", for_each: total, parallel: PARALLEL, checks: [{ file: "out/{item}" }] }];
  await longhaul.run({ goal: "Write each file.", milestones, budget: { steps: 2 * total } }, { name });
  await Promise.all([longhaul.close(), model.close()]);
}
if (mode === "items") for (const name of threads) await makeItems(name);

const CLI = join(import.meta.dirname, "../dist/cli/main.js");
const server = execaNode(CLI, ["serve", "--port", "0", "--workers", "0", "--json"], { env });
const { url } = JSON.parse((await server.iterable()[Symbol.asyncIterator]().next()).value);
const browser = await chromium.launch({ executablePath });

async function timeToDraw(thread, [path, ...parts]) {
  const page = await browser.newPage();
  await page.goto(`${url}/#/threads/${thread}/${path}`, { waitUntil: "commit" });
  const isDrawn = (all) => all.every((part) => document.querySelector(part)) && performance.now();
  const ms = await (await page.waitForFunction(isDrawn, parts)).jsonValue();
  await page.close();
  return ms;
}

const rows = {};
for (const [name, view] of Object.entries(views)) {
  const times = threads.map(() => []);
  for (let trial = 0; trial < 11; trial++)
    for (const [index, thread] of threads.entries()) times[index].push(await timeToDraw(thread, view));
  const [small, large] = times.map(median);
  rows[name] = { "small, ms": Math.round(small), "large, ms": Math.round(large), ratio: round(large / small, 2) };
}
console.table(rows);
server.kill("SIGTERM");
await Promise.all([server, browser.close()]);
