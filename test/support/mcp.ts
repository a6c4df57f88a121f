import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";
import { parseJob } from "../../src/job/parse.js";
import { connectServers } from "../../src/tools/mcp/tools.js";
import { serving } from "./web.js";

export const says = (text) => ({ content: [{ type: "text", text }] });
export const READ_ONLY = { annotations: { readOnlyHint: true } };

/**
 * Answers HTTP requests as the SDK's server does.
 * @param equip Gives a new server its tools.
 * @param options The SDK's. With `legacy: "reject"` the server has only the protocol of 2026-07-28.
 */
export function mcpListener(equip, options = {}) {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "test", version: "1" });
    equip(server);
    return server;
  }, options);
  onTestFinished(() => handler.close());
  return getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false });
}

/** Such a server on a free port. */
export async function mcpServer(equip, options) {
  const listener = mcpListener(equip, options);
  return serving({ "*": (response, request) => listener(request, response) });
}

/** Connects to one server, named `s`, without a run. */
export async function connected(config, env = {}) {
  const servers = await connectServers(parseJob({ goal: "None.", mcp: { s: config } }), env);
  onTestFinished(servers.close);
  const use = (name, args = {}) => {
    const tool = servers.tools.find((each) => each.name === `s__${name}`);
    return (tool.run ?? tool.perform)(args, { key: "key", signal: new AbortController().signal });
  };
  return { ...servers, use, names: servers.tools.map(({ name }) => name) };
}
