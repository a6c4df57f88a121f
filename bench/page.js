// How long the page takes to open a thread of 100,000 steps, against one of 100, in Chromium.
//
//   node bench/page.js [chromium]      LONGHAUL_DATABASE_URL names the database that long.js has filled.
import { join } from "node:path";
import { execaNode } from "execa";
import { chromium } from "playwright-core";
import { median, round } from "./harness.js";

const server = execaNode(join(import.meta.dirname, "../dist/cli/main.js"), [
  "serve",
  "--port",
  "0",
  "--workers",
  "0",
  "--json",
]);
const { url } = JSON.parse((await server.iterable()[Symbol.asyncIterator]().next()).value);
const browser = await chromium.launch({ executablePath: process.argv[2] ?? "/usr/bin/chromium" });

/** Each view, and what shows that all of it is there. */
const views = {
  "The thread, with its charts": ["", "figure:nth-of-type(2) svg", ".log li"],
  "Its log": ["log", ".log li"],
  "Time travel, at step 50": ["past/step:50", ".points li", ".prompt li"],
  "Its report": ["report", ".report section", "figure svg"],
};
const rows = {};
for (const [name, [path, ...parts]] of Object.entries(views)) {
  const times = { short: [], long: [] };
  for (let trial = 0; trial < 11; trial++) {
    for (const [thread, taken] of Object.entries(times)) {
      const page = await browser.newPage();
      await page.goto(`${url}/#/threads/${thread}/${path}`, { waitUntil: "commit" });
      const ready = await page.waitForFunction(
        (all) => all.every((part) => document.querySelector(part)) && performance.now(),
        parts,
      );
      taken.push(await ready.jsonValue());
      await page.close();
    }
  }
  const [short, long] = Object.values(times).map(median);
  rows[name] = { "short, ms": Math.round(short), "long, ms": Math.round(long), ratio: round(long / short, 2) };
}
console.table(rows);
server.kill("SIGTERM");
await Promise.all([server, browser.close()]);
