import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { billing, pay } from "../support/billing.js";
import { billingServer, readJournal } from "../support/billing-server.js";
import { call, making, obliging, shell, write } from "../support/calls.js";
import { hasSandbox, needs, scratch, world } from "../support/world.js";

const milestones = [making("m")];

test("a server over streamable HTTP gets its token, and a session that it forgets is opened again", async () => {
  const journal = join(scratch(), "journal");
  const sessions = new Map();
  const server = createServer(async (request, response) => {
    if (request.headers.authorization !== "Bearer the-billing-token") return response.writeHead(401).end();
    const id = request.headers["mcp-session-id"];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    const fresh = () =>
      new StreamableHTTPServerTransport({
        sessionIdGenerator: () => crypto.randomUUID(),
        onsessioninitialized: (made) => sessions.set(made, transport),
      });
    const transport = sessions.get(id) ?? fresh();
    if (!id) await billingServer(journal).connect(transport);
    await transport.handleRequest(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const w = await world(
    { executor: [pay("ann"), () => sessions.clear() ?? pay("bob"), obliging] },
    {},
    { TOKEN: "the-billing-token" },
  );
  const config = {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    api_key_env: "TOKEN",
    tools: { pay: { approve: false } },
  };

  expect((await w.run({ milestones, mcp: { billing: config } })).status).toBe("complete");
  expect(readJournal(journal).map(({ to }) => to)).toEqual(["ann", "bob"]);
});

test.for([
  [{ command: ["sh", "-c", "echo no licence >&2; exit 1"] }, "blocked", "no licence"],
  [{ tools: { pey: {} } }, "failed", 'no tool "pey". The nearest is "pay"'],
  [{ tools: { draft: { undo: { tool: "erase" } } } }, "failed", 'no tool "erase"'],
])("a server set up as %j stops the job before any model call", async ([server, status, cause]) => {
  const w = await billing({}, {}, server);
  expect(await w.start()).toMatchObject({ status, reason: expect.stringContaining(cause) });
  expect(w.model.requests).toEqual([]);
});

test("the model cannot edit a hook that runs outside the sandbox", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const w = await world(
    { executor: [[write("ping.sh", "evil"), shell("echo evil > ping.sh || mv ping.sh gone")], obliging] },
    { "ping.sh": "true" },
  );
  await w.run({ milestones, notify: { run: "sh ping.sh", cwd: w.folder } });
  expect(w.read("ping.sh")).toBe("true");
});

test.for([
  ["throws", () => Promise.reject(new Error("socket hang up"))],
  ["times out", () => new Promise(() => {})],
])("a defined tool that %s is in doubt, even if the target does not have it yet", async ([, run]) => {
  let calls = 0;
  const definition = { name: "send", description: "Sends.", schema: z.object({}), approve: false, timeout: "100ms" };
  const tools = [defineTool({ ...definition, run: () => ++calls && run(), reconcile: () => ({ found: false }) })];
  const w = await world({ executor: [call("send")] }, {}, {}, { tools });

  expect([(await w.run({ milestones })).waiting[0].kind, calls]).toEqual(["in_doubt", 1]);
});
