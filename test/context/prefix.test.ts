import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { call, finish, making, obliging, read, write } from "../support/calls.js";
import { hosted } from "../support/hosted.js";

/* Anthropic's stand-in refuses a thinking block whose prefix has changed, and caches only an unchanged one. */

const milestones = [making("m")];
const manyFiles = (count, bytes) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`f${index}`, randomBytes(bytes).toString("hex")]));

test("a steer, an answer, a failed check, a loop warning and the steps warning leave the prompt's start alone", async () => {
  const steering = async () => (await w.longhaul.steer(w.name, "Use tabs.")) && read("a");
  const asking = call("ask_human", { question: "Which?" });
  const executor = [read("a"), steering, read("a"), read("a"), asking, finish(), read("b"), read("c"), obliging];
  const w = await hosted("anthropic", { executor }, { files: { a: "text" } });
  await w.run({ milestones, budget: { steps: 10 } });
  await w.decide("answer", "The second.");
  expect((await w.resume()).status).toBe("complete");

  const requests = w.asked("executor");
  expect(requests.at(-1).text).toMatch(/Use tabs.*repeating yourself.*The second.*is not done.*2 steps left/s);
  expect(requests.map(({ opaque }) => opaque)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
  expect(new Set(requests.map(({ body }) => JSON.stringify([body.system, body.tools]))).size).toBe(1);
});

test("a compaction drops the reasoning that it outdates, moves a note to the opening, and most input is cached", async () => {
  const executor = async (request) => {
    if (request.index === 3) await w.longhaul.steer(w.name, "Use tabs.");
    return request.index < 40 ? read(`f${request.index}`) : obliging(request);
  };
  const w = await hosted("anthropic", { executor }, { files: manyFiles(40, 750) });
  const { status, spent } = await w.run({ milestones, context: { max_tokens: 8000 } });

  expect(status).toBe("complete");
  expect((await w.logs("compaction")).length).toBeGreaterThan(1);
  const requests = w.asked("executor");
  expect(requests.slice(4).filter(({ text }) => !text.includes("Use tabs."))).toEqual([]);
  expect(requests.at(-1).body.system[0].text).toContain("Use tabs.");
  expect(spent.cached_tokens / spent.input_tokens).toBeGreaterThan(0.6);
  expect(spent.cost).toBeCloseTo(w.server.bill.cost, 8);

  const share = `${Math.floor((100 * w.server.bill.cached) / w.server.bill.input)}% of input from the cache`;
  expect(await w.report()).toContain(share);
  expect((await w.cli(["status", w.name])).stdout).toContain(share);
});

test("a delegate keeps its reasoning through a steer and its last warning", async () => {
  const delegate = async ({ index, latest }) => {
    if (index === 1) await w.longhaul.steer(w.name, "Be brief.");
    return latest.includes("read no more") ? "Found." : read(`f${index}`);
  };
  const w = await hosted("anthropic", { executor: [call("delegate", { question: "Where?" }), obliging], delegate });
  await w.run({ milestones });
  expect(w.asked("delegate").at(-1)).toMatchObject({ opaque: 11, text: expect.stringContaining("Be brief.") });
});

test("a reply of many calls does not lose the cache, which looks back only 20 blocks", async () => {
  const many = Array.from({ length: 15 }, (_, index) => read(`f${index}`));
  const executor = [read("long"), many, [write("m"), finish()]];
  const w = await hosted("anthropic", { executor }, { files: { long: "word ".repeat(3000) } });
  await w.run({ milestones });
  expect(w.server.bill.cached).toBeGreaterThan(5000);
});
