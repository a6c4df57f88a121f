import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { call, making, obliging } from "../support/calls.js";
import { picturesSent, png, serving } from "../support/web.js";
import { world } from "../support/world.js";

const milestones = [making("m")];
const text = (words) => ({ type: "text", text: words });
const reading = (name, inputSchema = { type: "object" }) => ({
  name,
  inputSchema,
  annotations: { readOnlyHint: true },
});
const offered = ({ body }) => body.tools.map((each) => each.function);

/** A server that says exactly what it is given, which the SDK's own would refuse to. `busy` requests get one 503. */
async function rawServer(tools, results, busy = []) {
  const heard = [];
  const answer = async (response, request) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    const subject = params?.name ?? method;
    heard.push({ subject, team: request.headers["x-team"] });
    if (busy.includes(subject)) return busy.splice(busy.indexOf(subject), 1) && response.writeHead(503).end();
    if (id === undefined) return response.writeHead(202).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (message) => response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
    const progress = () => send({ method: "notifications/progress", params: { ...params._meta, progress: 1 } });
    const result = {
      initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "raw", version: "1" } },
      "tools/list": { tools },
      ...results,
    }[subject];
    send({ id, result: typeof result === "function" ? await result(progress) : result });
    response.end();
  };
  return { heard, url: (await serving({ "*": answer })).url };
}

test("long, structured, pictorial and slow results all arrive, through a passing 503 and with the job's headers", async () => {
  const picture = await png(30, 20);
  const long = { content: [text(JSON.stringify({ rows: Array(40_000).fill("a long row") }))] };
  const results = {
    long,
    act: { content: [...long.content, { type: "image", mimeType: "image/png", data: picture.toString("base64") }] },
    both: { content: [text("Found one.")], structuredContent: { id: 7, team: "the-secret-team" } },
    same: { content: [text('{ "id": 7 }')], structuredContent: { id: 7 } },
    async slow(progress) {
      for (let beat = 0; beat < 25; beat++) await sleep(100).then(progress);
      return { content: [text("At last.")] };
    },
  };
  const names = Object.keys(results);
  const server = await rawServer(
    names.map((name) => reading(name)),
    results,
    ["initialize", "tools/list", "both"],
  );
  const w = await world(
    { executor: [names.map((name) => call(`s__${name}`)), obliging] },
    {},
    { TEAM: "the-secret-team" },
  );
  const tools = { ...Object.fromEntries(names.map((name) => [name, {}])), act: { approve: false } };
  const mcp = { s: { url: server.url, headers: { "X-Team": "TEAM" }, timeout: "2s", tools } };
  expect((await w.run({ milestones, mcp })).status).toBe("complete");

  expect((await w.results()).slice(0, 5)).toEqual([
    ...Array(2).fill(expect.stringContaining('read_file with path "result:')),
    'Found one.\n{"id":7,"team":"[secret TEAM]"}',
    '{ "id": 7 }',
    "At last.",
  ]);
  expect(w.asked("executor")[1].latest).toMatch(/a long row.*At last/s);
  expect(picturesSent(w.asked("executor")[1])).toEqual([picture]);
  expect(JSON.stringify(await w.logs("result")).length).toBeLessThan(50_000);
  expect(new Set(server.heard.map(({ team }) => team))).toEqual(new Set(["the-secret-team"]));
});

test("an action that gets a 503 is in doubt, and is not sent again", async () => {
  const server = await rawServer([{ name: "pay" }], {}, ["pay"]);
  const w = await world({ executor: [call("s__pay")] });
  const { waiting } = await w.run({ milestones, mcp: { s: { url: server.url, tools: { pay: { approve: false } } } } });
  expect([waiting[0].kind, server.heard.filter(({ subject }) => subject === "pay").length]).toEqual(["in_doubt", 1]);
});

test("odd schemas are mended, a broken tool is left out, and the owner hears of too many before the provider does", async () => {
  const gone = { $ref: "#/$defs/Gone" };
  const properties = { a: gone, b: { type: "array" }, c: { default: 0 } };
  const odd = [
    { ...reading("dangling", { type: "object", properties, required: ["a", "c"] }), outputSchema: gone },
    reading("union", { anyOf: [{ properties: { a: { type: "string" } } }, { properties: { b: { type: "number" } } }] }),
    reading("broken", "no schema"),
  ];
  const many = Array.from({ length: 144 }, (_, index) => reading(`t${index}`));
  const fine = { content: [text("Fine.")] };
  const server = await rawServer([...odd, ...many], { dangling: fine, union: fine });
  const w = await world({ executor: [[call("s__dangling", { a: 1 }), call("s__union", { b: 2 })], obliging] });
  expect((await w.run({ milestones, mcp: { s: { url: server.url } } })).status).toBe("complete");

  expect((await w.results()).slice(0, 2)).toEqual(["Fine.", "Fine."]);
  const tools = offered(w.asked("executor")[0]);
  expect([tools.length, tools.at(-1).name]).toEqual([128, "give_up"]);
  expect(tools.filter(({ name }) => /dangling|union/.test(name)).map(({ parameters }) => parameters)).toEqual([
    { type: "object", required: ["a"], properties: { a: {}, b: { type: "array", items: {} }, c: { default: 0 } } },
    { type: "object", required: [], properties: { a: { type: "string" }, b: { type: "number" } } },
  ]);
  expect((await w.logs("notice")).map(({ text }) => text)).toEqual([
    expect.stringContaining("left out, broken:"),
    expect.stringMatching(/has 161 tools.*s__t111.*mcp.NAME.tools/),
  ]);
});
