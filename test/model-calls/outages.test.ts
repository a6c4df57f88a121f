import { expect, test } from "vitest";
import { making, read } from "../support/calls.js";
import { hosted, PROTOCOLS } from "../support/hosted.js";
import { until } from "../support/world.js";

const milestones = [making("m")];
const overloaded = (headers) => ({ error: 529, message: "Overloaded", headers });
/** Answers once, and then fails for good. */
const failingAfterOne = (failure) => (request) => (request.index === 0 ? read("a") : failure);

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
