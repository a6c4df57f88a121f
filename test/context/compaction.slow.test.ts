import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { call, making, obliging, read, shell } from "../support/calls.js";
import { database, world } from "../support/world.js";

const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const pages = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, noise(1500)]));
const small = { models: { default: { context_window: 8000 }, summarizer: { model: "cheap" } } };
const oneLong = { milestones: [making("m")], budget: { milestone_steps: 500 } };
const reader = (steps) => (request) => (request.index < steps ? read(`p${request.index}`) : obliging(request));

test("thirty compactions in an 8k window keep the goal and the owner's words in every prompt", async () => {
  const goal = 'Keep "this" goal,\n  with its   spacing and its ünïcödé.';
  const executor = (request) =>
    request.index === 0 ? call("ask_human", { question: "Which?" }) : reader(250)(request);
  const w = await world(
    { window: 8000, executor, summarizer: ({ index }) => `Summary ${index}. ${noise(3000)}` },
    pages(250),
  );
  await w.run({ goal, ...small, ...oneLong });
  await w.decide("answer", "Always the  blue one.");

  expect((await w.resume()).status).toBe("complete");
  w.model.assertFollowed();
  expect(await w.logs("notice")).not.toContainEqual(
    expect.objectContaining({ text: expect.stringContaining("too long") }),
  );
  expect(w.asked("summarizer").length).toBeGreaterThanOrEqual(30);
  expect(new Set(w.asked("summarizer").map(({ body }) => body.model))).toEqual(new Set(["cheap"]));
  for (const { text } of w.model.requests) expect(text).toContain(goal);
  for (const { text } of w.model.requests.slice(1)) expect(text).toContain("Always the  blue one.");
  expect(w.asked("executor").at(-1).text).toContain(`Summary ${w.asked("summarizer").length - 1}.`);
});

test("a command that prints 500 MB shows as head, tail and a handle that can be paged", async () => {
  const flood = shell("echo FIRST; yes 0123456789 | head -c 500000000; echo; echo LAST");
  const page = ({ latest }) => read(/result:\d+/.exec(latest)[0], { offset: 3, limit: 2 });
  const w = await world({ executor: [flood, page, obliging] });
  const { status, thread } = await w.run({ milestones: [making("m")] });

  expect(status).toBe("complete");
  const [, shown, paged] = w.asked("executor");
  expect(shown.latest).toMatch(/^Exit code 0\nFIRST\n.*LAST\n\[Shortened/s);
  expect(shown.latest.length).toBeLessThanOrEqual(16_000);
  expect(paged.latest).toMatch(/^0123456789\n0123456789\n\[Lines 3-4 of/);
  const [{ bytes }] = await database().query(
    "select octet_length(body) as bytes from longhaul.outputs where thread_id = $1",
    [thread],
  );
  expect(bytes).toBeLessThan(9 * 1024 ** 2);
});
