import { join } from "node:path";
import { readJournal } from "./billing-server.js";
import { call, making } from "./calls.js";
import { scratch, suite, world } from "./world.js";

export const pay = (to, amount = 100) => call("billing__pay", { to, amount });
export const draft = (to) => call("billing__draft", { to });

export const RECONCILE = { reconcile: { tool: "find_payment", args: { to: "{to}" } } };
export const UNDO = { undo: { tool: "delete_draft", args: { id: "{result.draft.id}" } } };

/** A world whose job has the billing server, with these settings for its tools. */
export async function billing(script, tools = {}, { journal = join(scratch(), "journal"), ...server } = {}) {
  const w = await world(script);
  const command = [process.execPath, suite.billingServer, journal];
  const keys = (more) => ({
    milestones: [making("m")],
    mcp: { billing: { command, tools: { pay: {}, draft: UNDO, ...tools }, ...server } },
    ...more,
  });
  return {
    ...w,
    keys,
    journalFile: journal,
    start: (more, options) => w.run(keys(more), options),
    /** Such as "pay ann 100". */
    journal: () => readJournal(journal).map(({ op, to, amount }) => [op, to, amount].filter(Boolean).join(" ")),
  };
}
