// An MCP server whose one tool kills the test's worker, for as long as the file given names its process.
// While that file is empty the tool waits, so that the test chooses the moment.
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const pidFile = process.argv[2];
const readPid = () => Number(readFileSync(pidFile, "utf8"));
const server = new McpServer({ name: "fatal", version: "1" });
server.registerTool("crash", { annotations: { readOnlyHint: true } }, async () => {
  if (!existsSync(pidFile)) return { content: [] };
  let pid = readPid();
  for (; !pid; pid = readPid()) await sleep(20);
  process.kill(pid, "SIGKILL");
  return { content: [] };
});
await server.connect(new StdioServerTransport());
