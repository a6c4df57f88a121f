// A stand-in for a billing system, as an MCP server with no dependencies. It keeps its books in ledger.jsonl, where
// `node billing.mjs sent` lists each invoice that went out. It drops a repeat only if that carries the same key.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const LEDGER = new URL("ledger.jsonl", import.meta.url);
const rows = (file) => (existsSync(file) ? readFileSync(file, "utf8").split(/\r?\n/).filter(Boolean) : []);
const ledger = () => rows(LEDGER).map((line) => JSON.parse(line));
const entries = (op, { customer, month }) =>
  ledger().filter((each) => each.op === op && each.customer === customer && each.month === month);

function record(op, { key, ...fields }) {
  if (!key || !ledger().some((each) => each.key === key))
    appendFileSync(LEDGER, `${JSON.stringify({ op, key, ...fields })}\n`);
  return fields;
}

/** What each customer owes for a month, in cents. */
function owed(month) {
  const totals = {};
  for (const [customer, when, units, price] of rows(new URL("books/usage.csv", import.meta.url)).map((row) =>
    row.split(","),
  )) {
    if (when === month) totals[customer] = (totals[customer] ?? 0) + units * price;
  }
  return totals;
}

function compare(op, month) {
  const due = owed(month);
  const customers = new Set([
    ...Object.keys(due),
    ...ledger()
      .filter((each) => each.op === op && each.month === month)
      .map((each) => each.customer),
  ]);
  const problems = [...customers].flatMap((customer) => {
    const found = entries(op, { customer, month }).map(({ cents }) => cents);
    // A new draft replaces the one before. Nothing replaces an invoice.
    const standing = op === "draft" ? found.slice(-1) : found;
    return standing.join() === String(due[customer] ?? 0)
      ? []
      : `${customer} has [${standing}], which does not fit the usage`;
  });
  return { balanced: customers.size > 0 && problems.length === 0, problems };
}

const [string, integer] = [{ type: "string" }, { type: "integer" }];
const invoice = { customer: string, month: string };
const TOOLS = {
  save_draft: [
    "Save a customer's draft, in place of any earlier one.",
    { ...invoice, cents: integer, key: string },
    (args) => record("draft", args),
  ],
  void_draft: ["Set a draft to nothing.", invoice, (args) => record("draft", { ...args, cents: 0 })],
  send_invoice: [
    "Send a customer's draft. The amount must be the draft's.",
    { ...invoice, cents: integer, key: string },
    (args) => {
      if (entries("draft", args).at(-1)?.cents !== args.cents) throw new Error("There is no draft for that amount.");
      return record("send", args);
    },
  ],
  find_invoice: ["Say whether an invoice was sent.", invoice, (args) => ({ found: entries("send", args).length > 0 })],
  check_drafts: ["Compare a month's drafts with the usage.", { month: string }, ({ month }) => compare("draft", month)],
  check_sent: ["Compare a month's invoices with the usage.", { month: string }, ({ month }) => compare("send", month)],
};

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "billing", version: "1" },
  }),
  "tools/list": () => ({
    tools: Object.entries(TOOLS).map(([name, [description, properties]]) => ({
      name,
      description,
      inputSchema: { type: "object", properties, required: Object.keys(properties).filter((field) => field !== "key") },
    })),
  }),
  "tools/call"({ name, arguments: args }) {
    try {
      return { content: [{ type: "text", text: JSON.stringify(TOOLS[name][2](args)) }] };
    } catch (error) {
      return { content: [{ type: "text", text: error.message }], isError: true };
    }
  },
};

if (process.argv[2] === "sent") {
  for (const { op, customer, month } of ledger()) if (op === "send") console.log(customer, month);
} else {
  for await (const line of createInterface(process.stdin)) {
    const { id, method, params } = JSON.parse(line);
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: METHODS[method]?.(params) ?? {} }));
  }
}
