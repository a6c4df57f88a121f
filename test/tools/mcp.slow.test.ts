import { join } from "node:path";
import { expect, test } from "vitest";
import { executablePath } from "../support/browser.js";
import { call, finish, making, obliging, plan } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { picturesSent, png, serving } from "../support/web.js";
import { inPlace, needs, REPOSITORY, until, world } from "../support/world.js";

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
