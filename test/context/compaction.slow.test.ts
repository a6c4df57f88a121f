import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { call, finish, httpError, making, obliging, read, shell, write } from "../support/calls.js";
import { database, world } from "../support/world.js";

const reader = (steps) => (request) => (request.index < steps ? read(`p${request.index}`) : obliging(request));

test("a batch of three calls stays or goes whole, and its results are seen before it goes", async () => {
  const batch = ({ index }) => [0, 1, 2].map((offset) => read(`p${index * 3 + offset}`));
  const files = pages(36);
  const w = await world(
    { window: 8000, executor: (request) => (request.index < 12 ? batch(request) : obliging(request)) },
    files,
  );

  expect((await w.run({ ...small, ...oneLong })).status).toBe("complete");
  w.model.assertFollowed();
  expect(w.asked("summarizer").length).toBeGreaterThan(2);
  for (const { body, index, latest } of w.asked("executor").slice(1)) {
    expect(body.messages.filter(({ role }) => role === "tool").length % 3).toBe(0);
    expect(latest).toContain(files[`p${index * 3 - 3}`]);
  }
});

test.for([
  ["fails", httpError(500, "down")],
  ["returns nothing", ""],
])("a summarizer that always %s is tried twice, charged, and replaced by a digest", async ([, reply]) => {
  const w = await world({ window: 8000, executor: reader(20), summarizer: () => reply }, pages(20));
  const { status, thread } = await w.run({ ...small, ...oneLong });

  expect(status).toBe("complete");
  const compactions = await w.logs("compaction");
  expect(compactions.length).toBeGreaterThan(1);
  expect(w.asked("summarizer")).toHaveLength(compactions.length * 2);
  const rows = await database().query("select from longhaul.spend where thread_id = $1 and role = 'summarizer'", [
    thread,
  ]);
  expect(rows).toHaveLength(compactions.length * 2);
  expect(w.asked("executor").at(-1).text.split("# Notes on earlier work")[1]).toContain('read_file {"path":"p');
});

test("a goal that cannot fit the window stops with that reason", async () => {
  const w = await world({ window: 4000 });
  const status = await w.run({ goal: noise(40_000), milestones: [making("m")] });
  expect(status).toMatchObject({
    status: "failed",
    reason: expect.stringContaining("do not fit in the context window"),
  });
});

test("between compactions each prompt extends the one before", async () => {
  const w = await world({ executor: [read("p0"), "Hmm.", finish(), [write("x"), read("p1")], obliging] }, pages(2));
  await w.run({ milestones: [making("m")] });

  const prompts = w.asked("executor").map(({ body }) => JSON.stringify([body.tools, ...body.messages]).slice(0, -1));
  expect(prompts).toHaveLength(5);
  for (const [index, prompt] of prompts.slice(1).entries()) expect(prompt.startsWith(prompts[index])).toBe(true);
});

test("the planner's own window is compacted too", async () => {
  const planner = ({ index }) => (index < 15 ? read(`p${index}`) : call("submit_plan", { milestones: [making("m")] }));
  const w = await world({ window: 8000, planner, executor: obliging }, pages(15));

  expect((await w.run(small)).status).toBe("complete");
  w.model.assertFollowed();
  expect(w.asked("summarizer").length).toBeGreaterThan(0);
});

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

const noise = (bytes) => randomBytes(bytes / 2).toString("hex");
const pages = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, noise(1500)]));
const small = { models: { default: { context_window: 8000 }, summarizer: { model: "cheap" } } };
const oneLong = { milestones: [making("m")], budget: { milestone_steps: 500 } };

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

test("a note sent once is not sent again after three compactions and a flood of other commands", async () => {
  const send = "echo status-note >> outbox";
  const executor = (request) => {
    if (!request.text.includes(send) && !JSON.stringify(request.body).includes(send)) return shell(send);
    return request.index < 40 ? shell(`cat p${request.index}`) : obliging(request);
  };
  const w = await world({ window: 8000, executor }, pages(40));
  await w.run({ ...small, ...oneLong });

  expect(w.asked("summarizer").length).toBeGreaterThanOrEqual(3);
  expect(w.read("outbox")).toBe("status-note\n");
});
