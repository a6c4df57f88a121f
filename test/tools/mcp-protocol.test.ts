import { join } from "node:path";
import { MissingRequiredClientCapabilityError } from "@modelcontextprotocol/server";
import { Server as ProxyServer } from "proxy-chain";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import undiciClock from "undici/lib/util/timers.js";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { parseJob } from "../../src/job/parse.js";
import { connectServers } from "../../src/tools/mcp/tools.js";
import { call, making, obliging } from "../support/calls.js";
import { connected, mcpServer, READ_ONLY, says } from "../support/mcp.js";
import { serving } from "../support/web.js";
import { gate, REPOSITORY, scratch, until, world } from "../support/world.js";

const env = () => ({ LONGHAUL_HOME: scratch() });
const tool = (name, more) => ({ name, inputSchema: { type: "object" }, ...more });

/** A server whose list of tools is `pageAt(cursor)`. */
const listing = (pageAt) =>
  mcpServer(({ server }) => {
    server.registerCapabilities({ tools: {} });
    server.setRequestHandler("tools/list", ({ params }) => pageAt(params?.cursor));
  });

test('a list of tools is read on past an empty page and the cursor ""', async () => {
  const pages = {
    undefined: { tools: [tool("a")], nextCursor: "gap" },
    gap: { tools: [], nextCursor: "more" },
    more: { tools: [tool("b")], nextCursor: "" },
    "": { tools: [tool("c")] },
  };
  const { url } = await listing((cursor) => pages[cursor]);
  expect(await connected({ url }, env())).toMatchObject({ names: ["s__a", "s__b", "s__c"], problems: [] });
});

test("a list that comes round again ends there, and one that never ends is cut with a warning", async () => {
  const round = await listing(() => ({ tools: [tool("a")], nextCursor: "" }));
  expect(await connected({ url: round.url }, env())).toMatchObject({ names: ["s__a"], problems: [] });

  const endless = await listing((cursor = "") => ({
    tools: Array.from({ length: 500 }, (_, index) => tool(`t${cursor}${index}`)),
    nextCursor: `${cursor}x`,
  }));
  const { problems } = await connected({ url: endless.url, tools: { t0: {} } }, env());
  expect(problems).toEqual([expect.stringContaining("Those after the first 1000 are left out")]);
});

test("a tool that requires tasks is left out and named, and a job that asks for it hears why", async () => {
  const tools = ["required", "optional"].map((taskSupport) => tool(taskSupport, { execution: { taskSupport } }));
  const { url } = await listing(() => ({ tools }));
  expect(await connected({ url }, env())).toMatchObject({
    names: ["s__optional"],
    problems: [expect.stringContaining("left out, required: it runs only as an MCP task")],
  });
  await expect(connected({ url, tools: { required: {} } }, env())).rejects.toThrow(/cannot be used: .* MCP task/);
});

test("a job works with servers that have only the protocol of 2026-07-28, over HTTP and over stdio", async () => {
  const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  const { url } = await mcpServer(
    (server) => {
      server.registerTool("deploy", { inputSchema }, ({ region }) => says(`Deployed to ${region}.`));
      server.registerTool("count", READ_ONLY, () => ({ ...says("Counted."), structuredContent: 0 }));
    },
    { legacy: "reject" },
  );
  const calls = [call("web__deploy", { region: "north" }), call("web__count"), call("local__greet")];
  const w = await world({ executor: [...calls, obliging] });
  const mcp = {
    web: { url, tools: { deploy: { approve: false }, count: {} } },
    local: { command: [process.execPath, join(REPOSITORY, "test/support/current-server.js")] },
  };

  expect((await w.run({ milestones: [making("m")], mcp })).status).toBe("complete");
  expect((await w.results()).slice(0, 3)).toEqual(["Deployed to north.", "Counted.\n0", "Hello."]);
});

test("under that protocol an action that requires tasks is refused, and is not in doubt", async () => {
  const requiredCapabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const { url } = await mcpServer(
    ({ server }) => {
      server.registerCapabilities({ tools: {} });
      server.setRequestHandler("tools/list", () => ({ tools: [tool("long")] }));
      server.setRequestHandler("tools/call", () => {
        throw new MissingRequiredClientCapabilityError({ requiredCapabilities }, "This tool needs tasks.");
      });
    },
    { legacy: "reject" },
  );
  const { use } = await connected({ url }, env());
  expect(await use("long")).toEqual({ ok: false, text: "This tool needs tasks." });
});

test.for(["json", "sse"])("a call that is answered after 315 s, as %s, is waited for", async (responseMode) => {
  // Node's `fetch` is given a pool with the usual limits, on a clock that the test can move.
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent());
  onTestFinished(() => setGlobalDispatcher(usual));
  const [arrived, answer] = [gate(), gate()];
  const slow = async ({ mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1 };
    await mcpReq.notify({ method: "notifications/progress", params });
    arrived.open();
    return answer.opened.then(() => says("At last."));
  };
  const { url } = await mcpServer((server) => server.registerTool("slow", {}, slow), {
    legacy: "reject",
    responseMode,
  });
  const silent = await serving({ "*": () => {} });
  const { use } = await connected({ url, timeout: "10m" }, env());

  const waiting = use("slow");
  await arrived.opened;
  const ordinary = fetch(silent.url).catch((error) => error.cause.code);
  await until(() => silent.asked.length > 0);
  undiciClock.tick(0);
  undiciClock.tick(315_000);
  expect(await ordinary).toBe("UND_ERR_HEADERS_TIMEOUT");
  answer.open();
  expect(await waiting).toMatchObject({ ok: true, text: "At last." });
});

test("the job's timeout still ends a call", async () => {
  const { url } = await mcpServer((server) => server.registerTool("never", {}, () => new Promise(() => {})));
  const { use } = await connected({ url, timeout: "100ms" }, env());
  await expect(use("never")).rejects.toThrow("timed out");
});

test("a server that falls silent in the middle of the handshake does not hold up a pause", async () => {
  const pause = new AbortController();
  const result = { protocolVersion: "2025-11-25", capabilities: {}, serverInfo: { name: "s", version: "1" } };
  const server = await serving({
    "*": (response) =>
      server.asked.length > 1
        ? pause.abort(new Error("Paused."))
        : response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id: 0, result })),
  });
  const job = parseJob({ goal: "None.", mcp: { s: { url: server.url } } });
  await expect(connectServers(job, env(), pause.signal)).rejects.toThrow("Paused.");
});

test("calls go through the proxy", async () => {
  const server = await mcpServer((mcp) => mcp.registerTool("greet", READ_ONLY, () => says("Hello.")));
  const asked = new Set();
  // Only the proxy knows this name, which is reserved for tests.
  const dnsLookup = (name, { all }, answer) =>
    asked.add(name) && (all ? answer(null, [{ address: "127.0.0.1", family: 4 }]) : answer(null, "127.0.0.1", 4));
  const proxy = new ProxyServer({ host: "127.0.0.1", port: 0, prepareRequestFunction: () => ({ dnsLookup }) });
  await proxy.listen();
  onTestFinished(() => proxy.close(true));

  const HTTP_PROXY = `http://127.0.0.1:${proxy.port}`;
  const { use } = await connected({ url: `http://tools.test:${server.port}` }, { ...env(), HTTP_PROXY });
  expect((await use("greet")).text).toBe("Hello.");
  expect([...asked]).toEqual(["tools.test"]);
});
