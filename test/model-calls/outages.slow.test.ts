import { expect, test } from "vitest";
import { making, obliging, read } from "../support/calls.js";
import { hosted } from "../support/hosted.js";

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
