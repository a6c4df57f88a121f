import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { call, finish, httpError, making, obliging, rawCall, rawReply, read, write } from "../support/calls.js";
import { database, until, world } from "../support/world.js";

const milestones = [making("m")];
const stream = (...chunks) => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body: chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""),
});
const callPart = (part, finish_reason) => ({
  choices: [{ delta: { tool_calls: [{ index: 0, function: part }] }, finish_reason }],
});

test("a key that expires at step 49 blocks the thread, and a new one resumes at step 49", async () => {
  const executor = (request) => {
    if (request.index >= 48 && request.headers.authorization !== "Bearer new-key") return httpError(401, "Key expired");
    return request.index < 48 ? read(`missing-${request.index}`) : obliging(request);
  };
  const w = await world({ executor }, {}, { OPENAI_API_KEY: "old-key" });
  expect(await w.run({ milestones })).toMatchObject({ status: "blocked", steps: 48 });

  const { exitCode, stdout } = await w.cli(["resume", w.name, "--json"], { env: { OPENAI_API_KEY: "new-key" } });
  expect([exitCode, JSON.parse(stdout).steps]).toEqual([0, 49]);
  expect(w.model.requests[49].body).toEqual(w.model.requests[48].body);
});

test("spent credit blocks at once, and another model goes on without the first one's reasoning", async () => {
  const thinking = rawReply({
    reasoning_content: "signed by the first",
    tool_calls: [rawCall("a", "list_files", "{}")],
  });
  const w = await world({ executor: [thinking, httpError(429, "insufficient_quota"), obliging] });
  expect((await w.run({ milestones })).status).toBe("blocked");

  expect((await w.resume({ model: "other" })).status).toBe("complete");
  expect(w.model.requests[2].body.model).toBe("other");
  expect(JSON.stringify(w.model.requests[2].body)).not.toContain("signed by the first");
});

test("a balance below min_balance blocks before the next call", async () => {
  const replying = (balance) => ({
    ...rawReply({ tool_calls: [rawCall("a", "list_files", "{}")] }),
    headers: { "X-Balance-Available": balance },
  });
  const w = await world({ executor: [replying("1000"), replying("999")] });
  const status = await w.run({ milestones, models: { default: { min_balance: "1k" } } });

  expect(status).toMatchObject({
    status: "blocked",
    steps: 2,
    reason: expect.stringContaining("is 999, below min_balance"),
  });
  w.model.assertFollowed();
});

test("a 429 with a wait of an hour puts the thread to sleep, and a cancellation ends the waiting process", async () => {
  const w = await world({ executor: [httpError(429, "Slow down", { "retry-after": "3600" })] });
  const { exitCode, stdout } = await w.cli([...w.runArgs({ milestones }), "--no-wait"]);
  expect(exitCode).toBe(8);
  expect((Date.parse(JSON.parse(stdout).wake_at) - Date.now()) / 3_600_000).toBeCloseTo(1, 1);
  expect((await w.resume({ wait: false })).status).toBe("sleeping");

  let naps = 0;
  const waiting = w.resume({ onActivity: () => naps++ });
  await until(() => naps > 0);
  expect(await database().query("select owner from longhaul.threads where name = $1", [w.name])).toEqual([
    { owner: null },
  ]);
  expect((await w.longhaul.cancel(w.name)).status).toBe("cancelled");
  expect((await waiting).status).toBe("cancelled");
  w.model.assertFollowed();
});

test("a result that is ready on the eighth poll, with waits between, is no loop", async () => {
  const wait = call("wait", { seconds: 0.05 });
  const executor = (request) => {
    if (request.index === 13) w.write({ result: "ready" });
    if (request.latest.includes("ready")) return obliging(request);
    return request.index % 2 === 0 ? read("result") : wait;
  };
  const w = await world({ executor }, { result: "pending" });

  expect(await w.run({ milestones })).toMatchObject({ status: "complete", steps: 16, milestones: [{ attempts: 1 }] });
  expect(w.model.requests.at(-1).text).not.toContain("repeating");
});

test("the wait tool sleeps in the middle of a batch, and a deadline wakes it to halt", async () => {
  const w = await world({ executor: [[write("before"), call("wait", { seconds: 86_400 }), write("after")]] });
  expect((await w.run({ milestones }, { wait: false })).status).toBe("sleeping");
  expect([w.has("before"), w.has("after")]).toEqual([true, false]);
  expect((await w.resume({ budget: { deadline: new Date(Date.now() + 2000).toISOString() } })).status).toBe("halted");
});

test("requests_per_minute is one queue for all threads that share a key", async () => {
  const w = await world({ executor: [obliging] }, {}, { OPENAI_API_KEY: randomUUID() });
  const job = { goal: "g", milestones, models: { default: { requests_per_minute: 1 } }, budget: { time: "3s" } };
  const statuses = await Promise.all([0, 1].map(() => w.longhaul.run(job)));

  // The second thread's turn is a minute away, long after its time is up.
  expect(statuses.map(({ steps }) => steps).sort()).toEqual([0, 1]);
  w.model.assertFollowed();
});

test("a stream that was cut runs nothing, and a whole one is read with its usage", async () => {
  const start = callPart({ name: "write_file", arguments: '{"path":"m","content":"12' });
  const usage = { choices: [], usage: { prompt_tokens: 70_000, completion_tokens: 1 } };
  const w = await world({
    executor: [
      stream(start, callPart({ arguments: '"}' })),
      stream(start, callPart({ arguments: '34"}' }, "tool_calls"), usage),
      finish(),
    ],
  });
  const { spent } = await w.run({ milestones });

  expect([w.read("m"), spent.tokens > 70_000]).toEqual(["1234", true]);
  expect(await w.logs("result")).toHaveLength(2);
});

test("a model that refuses max_tokens is asked with max_completion_tokens from then on", async () => {
  const refusal = httpError(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
  const w = await world({ executor: [refusal, write("m"), finish()] });
  await w.run({ milestones });
  expect(w.model.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens])).toEqual([
    [8192, undefined],
    [undefined, 8192],
    [undefined, 8192],
  ]);
});

test("Anthropic's models get cache marks, others do not, and a reported cost is taken over the catalogue's", async () => {
  const usage = { prompt_tokens: 1000, completion_tokens: 10, cost: 0.5 };
  const w = await world({
    executor: [
      rawReply({ tool_calls: [rawCall("a", "list_files", "{}")] }, "tool_calls", usage),
      httpError(401, "stop"),
      obliging,
    ],
  });
  const { spent } = await w.run({ milestones }, { model: "claude-sonnet-4-5" });
  await w.resume({ model: "gpt-4o" });

  expect(spent.cost).toBeCloseTo(0.5);
  const marks = ({ body }) => body.messages.map(({ content }) => Boolean(content?.[0].cache_control));
  expect(w.model.requests.slice(1).map(marks)).toEqual([
    [true, false, false, true],
    [false, false, false, false],
  ]);
});

test("Ctrl-C during a long sleep pauses", async () => {
  const w = await world({ executor: [call("wait", { seconds: 3600 })] });
  const pause = new AbortController();
  const onActivity = (text) => text.startsWith("sleeping") && pause.abort();
  expect((await w.run({ milestones }, { signal: pause.signal, onActivity })).status).toBe("paused");
});
