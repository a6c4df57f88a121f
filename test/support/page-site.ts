import { join } from "node:path";
import { afterAll, afterEach, beforeAll } from "vitest";
import { UNDO } from "./billing.js";
import { readJournal } from "./billing-server.js";
import { closeBrowser, openTab } from "./browser.js";
import { openSite } from "./site.js";
import { scratch, suite } from "./world.js";

export const models = { default: { price: { input: 3, output: 15 } } };

/**
 * A site for the tests of one file. It is there once they begin. Its tests share one server, which allows the suite's
 * folders. A test that calls `serve` has a server of its own instead, and that test's processes end with it.
 */
export function siteForFile() {
  const site = {};
  let shared: Promise<unknown> | undefined;
  async function stopAll() {
    shared = undefined;
    await site.stopAll();
  }
  beforeAll(async () => {
    const opened = await openSite();
    Object.assign(site, opened, {
      sharedServer: () => (shared ??= opened.serve(["--allow-workspace", suite.root])),
      // The shared server's workers would take this one's threads.
      serve: (...args) => (shared ? stopAll().then(() => opened.serve(...args)) : opened.serve(...args)),
    });
  });
  afterEach(async ({ task }) => {
    if (!shared || task.result?.state === "fail") await stopAll();
  });
  afterAll(() => Promise.all([site.close(), closeBrowser()]));
  return site;
}

/** The billing server: a job's key for it, the flag that lets `serve` start it, and what it has received. */
export function servedBilling() {
  const file = join(scratch(), "journal");
  const command = [process.execPath, suite.billingServer, file];
  return {
    mcp: { billing: { command, tools: { pay: {}, draft: UNDO } } },
    allow: ["--allow-command", command.join(" ")],
    journal: () => readJournal(file).map(({ op, to, amount }) => [op, to, amount].filter(Boolean).join(" ")),
  };
}

/** Gives a function that runs a job until it stops, and has its thread on the screen. */
export const showingOn =
  (site) =>
  async (context, job, rest = "") => {
    const [status, { url }] = await Promise.all([site.longhaul.run(job), site.sharedServer()]);
    return { ...status, url, ...(await openTab(context, url, `threads/${status.thread}/${rest}`)) };
  };

/** Gives a function that has a server start a job, and has its thread on the screen while it works. */
export const watchingOn =
  (site) =>
  async (context, job, rest = "", server = site.sharedServer()) => {
    const { url, http } = await server;
    const { thread } = (await http("POST", "/page/threads", { text: JSON.stringify(job) })).body;
    return { thread, url, ...(await openTab(context, url, `threads/${thread}/${rest}`)) };
  };
