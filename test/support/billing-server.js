// An MCP server that writes every call it acts on to a journal, so that a test can count them at the target.
// `node billing-server.js JOURNAL` speaks stdio. It removes no duplicates unless a call carries `idempotency_key`.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

export const readJournal = (file) =>
  existsSync(file)
    ? readFileSync(file, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line))
    : [];

export function billingServer(journal) {
  const server = new McpServer({ name: "billing", version: "1" });
  const answer = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
  const record = (entry) => appendFileSync(journal, `${JSON.stringify(entry)}\n`);
  const count = (op, to) => readJournal(journal).filter((entry) => entry.op === op && entry.to === to).length;
  const tool = (name, inputSchema, run, annotations) => server.registerTool(name, { inputSchema, annotations }, run);
  /** True the first time that it is asked about a name. */
  const once = (name) => !existsSync(`${journal}.${name}`) && !appendFileSync(`${journal}.${name}`, "");
  const to = z.string();

  tool(
    "pay",
    { to, amount: z.number(), idempotency_key: z.string().optional() },
    async ({ idempotency_key: key, ...payment }) => {
      if (payment.to === "nobody") return { ...answer("no such account"), isError: true };
      if (payment.to === "die-always" || (payment.to === "die-before" && once("before"))) process.exit(1);
      if (!key || !readJournal(journal).some((entry) => entry.key === key)) record({ op: "pay", ...payment, key });
      if (payment.to === "die-after" && once("after")) process.exit(1);
      if (payment.to === "hang") await new Promise(() => {});
      return answer({ paid: payment.amount });
    },
  );
  tool("find_payment", { to }, (args) => answer({ found: count("pay", args.to) > 0 }), { readOnlyHint: true });
  tool("draft", { to }, (args) => record({ op: "draft", ...args }) ?? answer({ draft: { id: args.to } }));
  tool("find_draft", { to }, (args) =>
    answer({ found: count("draft", args.to) > count("delete", args.to), draft: { id: args.to } }),
  );
  tool("delete_draft", { id: z.string() }, ({ id }) => {
    if (id === "stubborn" && once("stubborn")) return { ...answer("it is locked"), isError: true };
    return record({ op: "delete", to: id }) ?? answer("deleted");
  });
  return server;
}

if (process.argv[1] === import.meta.filename) await billingServer(process.argv[2]).connect(new StdioServerTransport());
