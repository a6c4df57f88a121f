// An MCP server over stdio that has only the protocol of 2026-07-28.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(
  () => {
    const server = new McpServer({ name: "current", version: "1" });
    server.registerTool("greet", { annotations: { readOnlyHint: true } }, () => ({
      content: [{ type: "text", text: "Hello." }],
    }));
    return server;
  },
  { legacy: "reject" },
);
