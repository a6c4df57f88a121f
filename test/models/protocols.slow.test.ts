import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { Longhaul } from "../../src/index.js";
import { parseJob } from "../../src/job/parse.js";
import { chatWith } from "../../src/models/call.js";
import { resolveModel } from "../../src/models/resolve.js";
import { call, finish, making, obliging, plan, read, write } from "../support/calls.js";
import { hosted, PROTOCOLS, provider } from "../support/hosted.js";
import { runs } from "../support/processes.js";
import { RECORDING, recorded } from "../support/recorded.js";
import { needs, scratch, world } from "../support/world.js";

test.for(PROTOCOLS)(
  "%s is offered a tool with a union for a schema, a picture, and the job's extra_body",
  async (protocol) => {
    const server = await provider(protocol, { delegate: [call("pick", { a: 1 })] });
    const extra_body = { google: { generationConfig: { seed: 7 } }, ollama: { options: { seed: 7 } } }[protocol] ?? {
      service_tier: "auto",
    };
    const job = parseJob({ goal: "g", models: { default: { extra_body } } });
    const chat = chatWith(resolveModel("executor", job, {}, { env: server.env }));
    const parameters = z.toJSONSchema(z.union([z.object({ a: z.number() }), z.object({ b: z.string().nullable() })]));
    const blocks = [
      { type: "text", text: "Look." },
      { type: "image", mime: "image/png", base64: "iVBORw0KGgo=" },
    ];
    const prompt = {
      system: "s",
      messages: [{ role: "user", blocks }],
      tools: [{ name: "pick", description: "d", parameters }],
    };
    const answer = await chat(prompt, { maxOutputTokens: 1234, signal: new AbortController().signal });

    expect(answer.calls).toMatchObject([{ name: "pick", args: '{"a":1}' }]);
    expect(server.requests[0]).toMatchObject({ outputLimit: 1234, body: extra_body });
    expect(JSON.stringify(server.requests[0].body)).toContain("iVBORw0KGgo=");
  },
);

test.for(PROTOCOLS)("a base URL's query string is sent over %s, and is never shown", async (protocol) => {
  const w = await hosted(protocol, { executor: [{ error: 402, message: "No credit" }] });
  const models = { default: { provider: protocol, base_url: `${w.server.url}/?api-version=2026-01-01` } };
  const { reason } = await w.run({ milestones, models });

  expect(w.server.requests[0].url).toMatch(/^\/[^?]*[a-z]\?(.*&)?api-version=2026-01-01$/);
  expect(reason).toMatch(/^(?!.*api-version).*No credit/);
});

test.for([
  [
    "openai",
    "prompt_cache_key",
    "does not support parameters: [prompt_cache_key]",
    ({ body }) => body.prompt_cache_key,
  ],
  [
    "openai-compatible",
    "stream_options",
    "Extra inputs are not permitted: stream_options",
    ({ body }) => body.stream_options,
  ],
  [
    "openai-compatible",
    "streaming",
    "Your organization must be verified to stream this model.",
    ({ body }) => body.stream,
  ],
])("an %s endpoint that refuses %s is asked without", async ([protocol, , message, asksForIt]) => {
  const executor = (request) => (asksForIt(request) ? { error: 400, message } : obliging(request));
  const w = await hosted(protocol, { executor });
  expect(await w.run({ milestones })).toMatchObject({
    status: "complete",
    spent: { input_tokens: expect.any(Number) },
  });
  expect(w.server.requests).toHaveLength(2);
});

test.for([
  ["ollama", 'think value "high" is not supported for this model', ({ think }) => think, true],
  ["anthropic", "adaptive thinking is not supported on this model", ({ thinking }) => thinking.type, "enabled"],
])(
  "a model at %s that takes no effort is asked to think in the way that it does take",
  async ([protocol, message, wayIn, way]) => {
    const options = protocol === "anthropic" ? { model: "claude-haiku-4-5" } : {};
    const executor = (request) => (wayIn(request.body) === way ? obliging(request) : { error: 400, message });
    const w = await hosted(protocol, { executor }, options);
    expect((await w.run({ milestones, models: { default: { reasoning: "high" } } })).status).toBe("complete");
  },
);

const milestones = [making("m")];

test.for(PROTOCOLS)("over %s no call runs from a reply that was cut, stalled, failed or ran out", async (protocol) => {
  const broken = [{ cut: write("cut") }, { stall: write("stalled") }, { failing: "Overloaded" }];
  const w = await hosted(protocol, { executor: [...broken, { truncated: [write("first"), write("half")] }, obliging] });
  const status = await w.run({ milestones, models: { default: { stall_timeout: "2s" } } });

  expect(status).toMatchObject({ status: "complete" });
  expect(["cut", "stalled", "first", "half"].filter(w.has)).toEqual([]);
  const notices = (await w.logs("notice")).map(({ text }) => text).join("\n");
  expect(notices).toMatch(/before it was finished.*stalled: nothing came for 2s.*Overloaded/s);
});

test("a reply that keeps coming outlasts the stall timeout, and shows that the model is at work", async () => {
  const w = await hosted("anthropic", { executor: [{ slow: [write("m"), finish()], everyMs: 250 }] });
  const activities = [];
  const models = { default: { stall_timeout: "2s" } };
  const status = await w.run({ milestones, models }, { onActivity: (text) => activities.push(text) });

  expect(status.status).toBe("complete");
  expect(activities.filter((text) => /^executor is answering: \d+ KB/.test(text)).length).toBeGreaterThan(1);
});

test("resume --model goes through every provider in mid-milestone, and each gets only its own key", async () => {
  const oddId = {
    status: 200,
    body: {
      choices: [{ message: { tool_calls: [{ id: "functions.list_files:0", function: { name: "list_files" } }] } }],
    },
  };
  const working = (name) => [[write(name), read(name)], { error: 402, message: "No credit" }];
  const servers = [
    await provider("openai-compatible", { executor: [oddId, ...working("a")] }),
    await provider("anthropic", { executor: working("b") }),
    await provider("google", { executor: working("c") }),
    await provider("ollama", { executor: working("d") }),
    await provider("openai", { executor: working("e") }),
    await provider("openai-compatible", { executor: [obliging] }, { model: "gemini-3.8-flash" }),
  ];
  const w = await world();
  await w.run({ milestones, budget: { tokens: 1 } });
  const everyKey = Object.assign({}, ...servers.map(({ env }) => env));
  const statuses = [];
  for (const { env } of servers.slice(0, -1)) {
    const longhaul = new Longhaul({ env: { ...w.env, ...everyKey, ...env } });
    onTestFinished(() => longhaul.close());
    statuses.push((await longhaul.resume(w.name, { model: env.LONGHAUL_MODEL, budget: { tokens: 1e6 } })).status);
  }
  const last = servers.at(-1).env;
  const { exitCode } = await w.cli(["resume", w.name, "--model", last.LONGHAUL_MODEL], {
    env: { ...everyKey, ...last },
  });

  expect([statuses, exitCode]).toEqual([Array(5).fill("blocked"), 0]);
  expect(servers.map(({ requests }) => requests[0].opaque)).toEqual([0, 0, 0, 0, 0, 0]);
  const keysSentTo = ({ requests }) =>
    new Set(JSON.stringify(requests.map(({ headers }) => headers)).match(/key-\w{32}/g));
  expect(servers.map((server) => keysSentTo(server).size)).toEqual([1, 1, 1, 0, 1, 1]);
});

test("roles use different providers, each with its own effort, and doctor has each call a tool", async () => {
  const planner = await provider("google", { planner: [plan(milestones)], executor: [finish("ok")] });
  const w = await hosted("anthropic", { executor: [finish("ok"), obliging] }, { env: { ...planner.env } });
  const models = {
    default: { model: "claude-sonnet-5-5", reasoning: "high" },
    planner: { model: "gemini-3.8-flash", reasoning: "low" },
  };
  const { stdout } = await w.cli(["doctor", w.runArgs({ models })[1]]);
  expect(stdout).toMatch(/gemini.* calls tools \(planner\).*claude.* calls tools \(executor, summarizer\)/s);

  expect((await w.run({ models })).status).toBe("complete");
  expect(planner.requests[1].body.generationConfig.thinkingConfig.thinkingLevel).toBe("LOW");
  expect(w.server.requests[1].body).toMatchObject({
    thinking: { type: "adaptive" },
    output_config: { effort: "high" },
  });
});

test("HTTPS_PROXY carries the calls", async (context) => {
  needs(context, await runs("openssl", "version"), "openssl");
  const w = await hosted("anthropic", { executor: obliging });
  const [key, cert] = ["key", "cert"].map((name) => join(scratch(), name));
  const subject = ["-subj", "/CN=provider.test", "-addext", "subjectAltName=DNS:provider.test"];
  await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject]);
  const tls = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) => {
    const upstream = connect(new URL(w.server.url).port, "127.0.0.1");
    socket
      .on("error", () => {})
      .pipe(upstream)
      .on("error", () => {})
      .pipe(socket);
  });
  const tunnels = [];
  const proxy = createServer().on("connect", (request, socket) => {
    tunnels.push(request.url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    tls.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());

  const env = {
    HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}`,
    ANTHROPIC_BASE_URL: "https://provider.test",
    NODE_EXTRA_CA_CERTS: cert,
  };
  expect((await w.cli(w.runArgs({ milestones }), { env })).exitCode).toBe(0);
  expect(tunnels).toEqual(["provider.test:443"]);
});

const PACKAGES = { "openai-compatible": "openai" };

test.for(PROTOCOLS)("a job over %s gets its reasoning back, and contacts and loads nothing else", async (protocol) => {
  const w = await hosted(
    protocol,
    {
      planner: [read("a"), plan([making("m"), making("n")])],
      executor: [[read("a"), read("missing")], "Let me see.", { plain: write("m", "é\ud800") }, finish(), obliging],
    },
    { files: { a: "text" }, env: { ANTHROPIC_AUTH_TOKEN: "another-key", OPENAI_API_BASE: "http://127.0.0.1:1" } },
  );
  const { exitCode, stdout, stderr } = await w.cli(w.runArgs({}), { node: RECORDING });

  expect(exitCode).toBe(0);
  const database = w.env.LONGHAUL_DATABASE_URL && new URL(w.env.LONGHAUL_DATABASE_URL).host;
  expect(recorded(stderr, "contact").filter((host) => host !== database)).toEqual([new URL(w.server.url).host]);
  const providers = recorded(stderr, "package").filter((name) =>
    /^@langchain\/(openai|anthropic|google|ollama)$/.test(name),
  );
  expect(providers).toEqual([`@langchain/${PACKAGES[protocol] ?? protocol}`]);
  expect(JSON.stringify(w.server.requests.map(({ headers }) => headers))).not.toContain("another-key");
  expect(w.asked("executor").map(({ opaque }) => opaque)).toEqual([0, 1, 2, 3, 0]);
  const { input, cached, output } = w.server.bill;
  expect(JSON.parse(stdout).spent).toMatchObject({
    tokens: input + output,
    input_tokens: input,
    cached_tokens: cached,
  });
});

test("an endpoint that takes tools only at /responses is spoken to there", async () => {
  const env = { LONGHAUL_MODEL: "gpt-6-sol" };
  const server = await provider("openai", { planner: [plan(milestones)], executor: [write("m"), finish()] });
  const w = await world({}, {}, { ...server.env, ...env });
  const args = [
    "run",
    "--goal",
    "Make m.",
    "--check",
    "test -f m",
    "--protect",
    "test/**",
    "--budget",
    "cost=5",
    "--yes",
  ];

  expect((await w.cli(args)).exitCode).toBe(0);
  expect(server.refused.splice(0)).toEqual([expect.stringContaining("/v1/responses")]);
  expect(server.requests.map(({ url, opaque }) => `${url} ${opaque}`).at(-1)).toBe("/v1/responses 1");
});
