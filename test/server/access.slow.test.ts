import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { request } from "undici";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { call, shell } from "../support/calls.js";
import { openSite } from "../support/site.js";
import { scratch } from "../support/world.js";

const STUDIO = "https://smith.langchain.com";
const TOKEN = "token-0123456789abcdef";
let site;
beforeAll(async () => {
  site = await openSite();
});
afterEach(() => site.stopAll());
afterAll(() => site.close());

test("any address but loopback is refused without a token", async () => {
  const { exitCode, stderr } = await site.cli(["serve", "--host", "0.0.0.0", "--port", "0"]);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("LONGHAUL_API_TOKEN")]);
});

test("without a token no web page but Studio gets in, and a job gets only what the operator allows", async () => {
  const root = scratch();
  const { url, http, client } = await site.serve(["--allow-workspace", root]);
  const create = async (headers) =>
    (
      await request(`${url}/threads`, {
        method: "POST",
        body: "{}",
        headers: { "content-type": "text/plain", ...headers },
      })
    ).statusCode;
  const foreign = [
    { origin: "https://example.com" },
    { origin: "null" },
    { origin: "http://localhost:1" },
    { host: "example.com" },
    { host: "127.0.0.1.example.com" },
  ];
  for (const headers of foreign) expect([headers, await create(headers)]).toEqual([headers, 403]);
  expect(await client.threads.count()).toBe(0);
  for (const headers of [{}, { origin: url }, { origin: STUDIO }])
    expect([headers, await create(headers)]).toEqual([headers, 200]);

  const asking = {
    "access-control-request-method": "POST",
    "access-control-request-headers": "x-auth-scheme",
    "access-control-request-private-network": "true",
  };
  const { headers } = await http("OPTIONS", "/threads", undefined, { origin: STUDIO, ...asking });
  expect(Object.fromEntries(headers)).toMatchObject({
    "access-control-allow-origin": STUDIO,
    "access-control-allow-headers": "x-auth-scheme",
    "access-control-allow-private-network": "true",
  });
  const streamed = await http(
    "POST",
    "/runs/stream",
    { assistant_id: "longhaul", input: { job: site.job([], { workspace: { path: root } }) } },
    { origin: STUDIO },
  );
  expect([streamed.status, streamed.headers.get("access-control-allow-origin")]).toEqual([200, STUDIO]);

  const input = { job: site.job([], { workspace: { path: scratch() } }) };
  for (const path of ["/runs", "/runs/crons"]) {
    const { status, body } = await http("POST", path, { assistant_id: "longhaul", schedule: "0 0 * * *", input });
    expect([status, body.detail]).toEqual([403, expect.stringMatching(/^workspace\.path: .*--allow-workspace/)]);
  }
});

test("with a token only the health check is open, and a run's trace is whole and holds no secret", async () => {
  const received = [];
  const receiver = createServer(async (incoming, response) => {
    received.push(await json(incoming));
    response.end("{}");
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => receiver.close());
  const key = "sk-0123456789abcdefghij";
  const { http, client, child } = await site.serve([], {
    LONGHAUL_API_TOKEN: TOKEN,
    OPENAI_API_KEY: key,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${receiver.address().port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_METRIC_EXPORT_INTERVAL: "300",
    OTEL_METRIC_EXPORT_TIMEOUT: "300",
  });

  expect((await http("GET", "/ok")).status).toBe(200);
  for (const path of ["/info", "/longhaul/threads", "/store/items", "/assistants/longhaul", "/nothing"]) {
    for (const headers of [{}, { "x-auth-scheme": "langsmith", origin: STUDIO }, { "x-api-key": `${TOKEN}x` }]) {
      expect([path, (await http("GET", path, undefined, headers)).status]).toEqual([path, 401]);
    }
  }
  expect((await http("GET", "/info", undefined, { authorization: `Bearer ${TOKEN}` })).status).toBe(200);

  // The sleep hands the run back, so the trace has to span two attempts.
  const models = { default: { price: { input: 1, output: 2 } } };
  const job = site.job(
    [shell(`sleep 1; echo ${key}`), call("delegate", { question: "Is it so?" }), call("wait", { seconds: 1 })],
    { models },
  );
  const messages = [{ role: "user", content: `My key is ${key}` }];
  const options = { input: { job, messages }, config: { configurable: { secret: TOKEN } } };
  expect((await client.runs.wait(null, "longhaul", options)).status).toBe("complete");
  child.kill("SIGTERM");
  expect((await child).exitCode).toBe(0);

  const spans = received.flatMap(({ resourceSpans = [] }) =>
    resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)),
  );
  const pathOf = (span) =>
    span.parentSpanId
      ? `${pathOf(spans.find(({ spanId }) => spanId === span.parentSpanId))} > ${span.name}`
      : span.name;
  expect([
    new Set(spans.map(({ traceId }) => traceId)).size,
    spans.filter(({ parentSpanId }) => !parentSpanId).length,
  ]).toEqual([1, 1]);
  expect(spans.map(pathOf)).toEqual(
    expect.arrayContaining(
      [
        "step > chat scripted",
        "step > execute_tool shell",
        "step > invoke_agent delegate > chat scripted",
        "check",
      ].map((end) => `invoke_agent longhaul > milestone > ${end}`),
    ),
  );
  const everything = JSON.stringify(received);
  for (const name of [
    "gen_ai.usage.input_tokens",
    "gen_ai.client.token.usage",
    "longhaul.spend",
    "longhaul.time_since_progress",
  ]) {
    expect(everything).toContain(name);
  }
  const stored = JSON.stringify(await site.db.query("select request from longhaul.runs"));
  for (const secret of [key, TOKEN]) expect(everything + stored).not.toContain(secret);
});
