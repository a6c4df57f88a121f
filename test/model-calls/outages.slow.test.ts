import { expect, test } from "vitest";
import { making, obliging, read } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";
import { until } from "../support/world.js";

test("failures that cost money are not waited out", async () => {
  const usage = { prompt_tokens: 10, completion_tokens: 10 };
  const garbled = { status: 200, body: { error: { message: "Broken. Try again in 0.001s" }, usage } };
  const w = await hosted("openai-compatible", { executor: failingAfterOne(garbled) });
  const status = await w.run({ milestones, budget: { outage: "1h" } });
  expect([status.reason, w.server.requests.length]).toEqual([expect.stringContaining("7 calls in a row"), 8]);
});

test.for([
  ["paused", (w) => w.longhaul.pause(w.name)],
  ["cancelled", (w) => w.longhaul.cancel(w.name)],
])("the status says since when and until when it waits, and the thread can be %s then", async ([ending, act]) => {
  const w = await hosted("anthropic", { executor: failingAfterOne(overloaded({ "retry-after": "59" })) });
  const running = w.run({ milestones, budget: { outage: "1h" } });
  await until(async () => w.server.requests.length === 2 && (await w.longhaul.status(w.name)).outage);

  const { status, reason, outage } = await w.longhaul.status(w.name);
  expect([status, Date.parse(outage.next_try) - Date.parse(outage.since)]).toEqual(["running", 59_000]);
  expect(reason).toMatch(new RegExp(`since ${outage.since}.*next try is at ${outage.next_try}.*Overloaded`));
  await act(w);
  expect((await running).status).toBe(ending);
  expect(Date.now()).toBeLessThan(Date.parse(outage.next_try));
});

test.for(PROTOCOLS.filter((protocol) => protocol !== "ollama"))(
  "a wrong key at %s blocks at once, and is named",
  async (protocol) => {
    const w = await hosted(protocol, {}, { env: { MY_KEY: "wrong" } });
    const status = await w.run({
      milestones,
      models: { default: { api_key_env: "MY_KEY" } },
      budget: { outage: "1h" },
    });
    expect(status).toMatchObject({
      status: "blocked",
      reason: expect.stringMatching(/HTTP 40[01]: .*key.*Check MY_KEY/i),
    });
  },
);

test.for([
  ["anthropic", { error: 400, message: "Your credit balance is too low" }, /too low\. Add credit/],
  ["openai", { error: 404, message: "The model does not exist" }, /not exist\. Check its name/],
  ["ollama", { error: 404, message: "model not found" }, /not found\. Run `ollama pull deepseek-r1:8b`/],
])("%s blocks at once on %j, with the next step", async ([protocol, failure, reason]) => {
  const w = await hosted(protocol, { executor: [read("a"), failure] });
  const status = await w.run({ milestones, budget: { outage: "1h" } });
  expect(status).toMatchObject({ status: "blocked", reason: expect.stringMatching(reason) });
});

const milestones = [making("m")];
const shortly = { "retry-after-ms": "1" };
const overloaded = (headers) => ({ error: 529, message: "Overloaded", headers });
/** Answers once, and then fails for good. */
const failingAfterOne = (failure) => (request) => (request.index === 0 ? read("a") : failure);

test.for([
  ["overload", overloaded(shortly)],
  ["a rate limit", { error: 429, message: "Slow down", headers: shortly }],
])("the command line rides out more than seven tries of %s, which cost nothing", async ([, failure]) => {
  const w = await hosted("anthropic", { executor: [read("a"), ...Array(8).fill(failure), obliging] });
  const { exitCode, stdout } = await w.cli(w.runArgs({ milestones }));

  expect([exitCode, JSON.parse(stdout).spent.cost]).toEqual([0, expect.closeTo(w.server.bill.cost, 8)]);
  expect(JSON.parse(stdout).outage).toBeUndefined();
});

test("a lost network is charged for the one call that was in flight", async () => {
  const w = await hosted("openai", { executor: [read("a"), ...Array(3).fill({ hangUp: true }), obliging] });
  expect((await w.run({ milestones, budget: { outage: "1h" } })).status).toBe("complete");
  expect(await w.report()).toContain("(1 lost call");
});

test("an outage does not count as running time, and blocks the thread once it has outlasted its budget", async () => {
  const w = await hosted("google", { executor: failingAfterOne({ error: 503, message: "Try later" }) });
  const status = await w.run({ milestones, budget: { outage: "9s", time: "8s" } });
  expect(status).toMatchObject({
    status: "blocked",
    reason: expect.stringMatching(/for 9s.*budget\.outage.*Try later/),
  });
});

test("a deadline ends the wait", async () => {
  const w = await hosted("anthropic", { executor: () => overloaded({ "retry-after": "59" }) });
  const status = await w.run({ milestones, budget: { outage: "1h", deadline: new Date(Date.now() + 4000) } });
  expect(status).toMatchObject({ status: "halted", reason: expect.stringContaining("deadline") });
  expect(w.server.requests.length).toBeLessThan(2);
});

test("an address that has never answered blocks at once, and one that has is waited for", async () => {
  const closing = async () => {
    setImmediate(w.server.close);
    return new Promise(() => {});
  };
  const w = await hosted("anthropic", { executor: [read("a"), closing] });
  const waited = await w.run({ milestones, budget: { outage: "2s" } });
  expect(waited.reason).toMatch(/failing for 2s.*ECONNREFUSED/);

  const tries = (await w.logs("notice")).length;
  const { exitCode, stdout } = await w.cli(["resume", w.name], {
    env: { ANTHROPIC_BASE_URL: `${w.server.url}/other` },
  });
  expect([exitCode, stdout]).toEqual([5, expect.stringMatching(/never answered.*Check its address.*ECONNREFUSED/)]);
  expect(await w.logs("notice")).toHaveLength(tries);
});
