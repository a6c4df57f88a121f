import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { billing, pay } from "../support/billing.js";
import { billingServer, readJournal } from "../support/billing-server.js";
import { executablePath } from "../support/browser.js";
import { call, finish, making, obliging, plan, shell, write } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { picturesSent, png, serving } from "../support/web.js";
import { hasSandbox, inPlace, needs, REPOSITORY, scratch, until, world } from "../support/world.js";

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

const milestones = [making("m")];
const published = (name, ...args) => [
  process.execPath,
  join(REPOSITORY, "node_modules/@modelcontextprotocol", name, "dist/index.js"),
  ...args,
];
const toolNames = ({ body }) => body.tools.map((each) => each.function.name);

test("the published filesystem server works: its reads are free, its writes are gated, and it ends with the run", async (context) => {
  needs(context, hasPs, "ps");
  const script = { planner: [plan(milestones)] };
  const w = await world(script, { a: "hello from a" }).then(inPlace);
  script.executor = [
    call("fs__read_text_file", { path: join(w.folder, "a") }),
    call("fs__write_file", { path: join(w.folder, "m"), content: "x" }),
    finish(),
  ];
  const status = await w.run({ mcp: { fs: { command: published("server-filesystem", w.folder) } } });

  expect(status.waiting).toMatchObject([{ kind: "action", tool: "fs__write_file" }]);
  expect(w.asked("executor")[1].latest).toBe("hello from a");
  expect(toolNames(w.asked("planner")[0])).toContain("fs__list_directory");
  expect(toolNames(w.asked("planner")[0])).not.toContain("fs__write_file");
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.report()).toContain("added   m");
  expect(await processesWith(w.folder)).toEqual([]);
});

test("the published everything server sees only the variables that are named, and only allowed tools exist", async () => {
  const env = {
    OPENAI_API_KEY: "sk-model-key-0123456789",
    NAMED: "visible",
    NAMED_TOKEN: "token-0123456789",
    OTHER: "private",
  };
  const w = await world(
    { executor: [[call("all__get-env"), call("all__get-sum", { a: 2, b: 3 }), call("all__echo")], obliging] },
    {},
    env,
  );
  const tools = { "get-env": { effect: "read" }, "get-sum": { effect: "read" } };
  await w.run({
    milestones,
    mcp: { all: { command: published("server-everything", "stdio"), env: ["NAMED", "NAMED_TOKEN"], tools } },
  });

  const [variables, sum, echo] = (await w.logs("result")).map(({ text }) => text);
  expect(JSON.parse(variables)).toMatchObject({ NAMED: "visible", NAMED_TOKEN: "[secret NAMED_TOKEN]" });
  expect(variables).not.toMatch(/OPENAI|OTHER|LONGHAUL_/);
  expect([sum, echo]).toEqual([expect.stringContaining("5"), expect.stringContaining('no tool "all__echo"')]);
});

test("the published servers' pictures, structured results and progress all arrive", async () => {
  const picture = await png(40, 30);
  const script = {};
  const w = await world(script, { "a.png": picture });
  script.executor = [
    [
      call("all__get-tiny-image"),
      call("fs__read_media_file", { path: join(w.folder, "a.png") }),
      call("all__get-structured-content", { location: "Chicago" }),
      call("all__trigger-long-running-operation", { duration: 4, steps: 20 }),
    ],
    obliging,
  ];
  const all = { command: published("server-everything", "stdio"), timeout: "3s" };
  const mcp = { all, fs: { command: published("server-filesystem", w.folder) } };
  expect((await w.run({ milestones, mcp })).status).toBe("complete");

  expect(picturesSent(w.asked("executor")[1])).toEqual([expect.any(Buffer), picture]);
  expect((await w.results()).slice(1, 4)).toEqual([
    expect.stringMatching(/^\[image\/png content of \d+ bytes\]\n\[Picture: 40×30.\]$/),
    expect.stringMatching(/^\{"temperature".*\}$/),
    expect.stringContaining("completed"),
  ]);
  expect(await w.logs("notice")).toMatchObject([
    { text: expect.stringContaining("left out, simulate-research-query: it runs only as an MCP task") },
  ]);
});

test("the published Playwright server opens a page and shows it to the model, and its browser ends with the run", async (context) => {
  needs(context, executablePath && hasPs, "Chromium");
  const site = await serving({ "/": ["text/html", "<h1>Lost?</h1><button>Home</button>"] });
  const steps = [
    call("web__browser_navigate", { url: site.url }),
    call("web__browser_snapshot"),
    call("web__browser_take_screenshot"),
  ];
  const w = await world({ executor: [...steps, obliging] });
  const profile = join(w.root, "profile");
  const flags = ["--headless", "--no-sandbox", "--executable-path", executablePath, "--user-data-dir", profile];
  const command = [process.execPath, join(REPOSITORY, "node_modules/@playwright/mcp/cli.js"), ...flags];
  const status = await w.run({ milestones, mcp: { web: { command, cwd: w.root } } });
  expect(status.waiting).toMatchObject([{ kind: "action", tool: "web__browser_navigate" }]);

  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")[2].latest).toContain('button "Home"');
  expect(picturesSent(w.asked("executor")[3])).toHaveLength(1);
  await until(async () => (await processesWith(profile)).length === 0);
});
