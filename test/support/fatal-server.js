// An MCP server whose one tool kills the test's worker, for as long as the file given names its process.
import { existsSync, readFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const pidFile = process.argv[2];
const server = new McpServer({ name: "fatal", version: "1" });
server.registerTool("crash", { annotations: { readOnlyHint: true } }, () => {
  if (existsSync(pidFile)) process.kill(Number(readFileSync(pidFile, "utf8")), "SIGKILL");
  return { content: [] };
});
await server.connect(new StdioServerTransport());
