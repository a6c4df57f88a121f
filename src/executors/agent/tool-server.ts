import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import type { Call } from "../../db/entries.js";
import type { Signature } from "../../tools/tool.js";
import { specOf } from "../../tools/tool.js";

/** An agent's call of one of the job's tools. The agent waits until `answer` is called. */
export interface ToolRequest {
  call: Call;
  answer(result: { ok: boolean; text: string }): void;
}

/**
 * Offers the job's tools to an agent as an MCP server, so that each call goes through approvals and the ledger. Returns
 * a function that closes the server.
 */
export async function serveTools(
  path: string,
  tools: Signature[],
  onCall: (request: ToolRequest) => void,
): Promise<() => void> {
  const listed = tools
    .map(specOf)
    .map(({ parameters, ...tool }) => ({ ...tool, inputSchema: { ...parameters, type: "object" as const } }));
  const sockets = new Set<Socket>();
  const listener = createServer((socket) => {
    sockets.add(socket.on("error", () => {}));
    const server = new Server({ name: "longhaul", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => ({ tools: listed }));
    server.setRequestHandler("tools/call", async ({ params }) => {
      const call = { id: randomUUID(), name: params.name, args: JSON.stringify(params.arguments ?? {}) };
      const { ok, text } = await new Promise<{ ok: boolean; text: string }>((answer) => onCall({ call, answer }));
      return { content: [{ type: "text", text }], isError: !ok };
    });
    server.connect(new StdioServerTransport(socket, socket)).catch(() => socket.destroy());
  });
  await once(listener.listen(path), "listening");
  return () => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  };
}
