import { join } from "node:path";
import { afterAll, afterEach, beforeAll } from "vitest";
import { UNDO } from "./billing.js";
import { readJournal } from "./billing-server.js";
import { openTab } from "./browser.js";
import { openSite } from "./site.js";
import { scratch, suite } from "./world.js";

export const models = { default: { price: { input: 3, output: 15 } } };

/** A site for the tests of one file. It is there once they begin, and each one's processes end with it. */
export function siteForFile() {
  const site = {};
  beforeAll(async () => void Object.assign(site, await openSite()));
  afterEach(() => site.stopAll());
  afterAll(() => site.close());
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
  async (context, job, rest = "", flags = []) => {
    const [status, { url }] = await Promise.all([site.longhaul.run(job), site.serve(flags)]);
    return { ...status, url, ...(await openTab(context, url, `threads/${status.thread}/${rest}`)) };
  };
