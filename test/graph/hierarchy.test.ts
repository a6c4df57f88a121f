import { expect, test } from "vitest";
import { call, finish, giveUp, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { until, world } from "../support/world.js";

const itemOf = ({ text }) => /^Current milestone: [^:]+: Do (.*)$/m.exec(text)[1];
const each = (for_each, more) => ({
  id: "all",
  title: "Do {item}",
  for_each,
  checks: [{ file: "out/{stem}" }],
  ...more,
});
const doing = (request) => [write(`out/${itemOf(request)}`), finish(`Did ${itemOf(request)}`)];
const delegate = (question) => call("delegate", { question });

test("one of 40 items cannot be done: the other 39 are kept, the report names it, and the job is not complete", async () => {
  let mended = false;
  const executor = (request) => (itemOf(request) === "17" && !mended ? [write("litter"), finish()] : doing(request));
  const w = await world({ executor });
  const status = await w.run({ milestones: [each({ count: 40 })], done_when: [{ file: "out/1" }] });

  expect(status).toMatchObject({ status: "needs_human", steps: 42, waiting: [{ kind: "stuck" }] });
  expect(status.milestones[0].items).toEqual({ total: 40, done: 39, failed: 1 });
  expect([w.has("out/16"), w.has("out/40"), w.has("litter")]).toEqual([true, true, false]);
  expect(await w.report()).toMatch(/39 of 40 items done\. Not done: 17 \(the check file `out\/17` failed/);

  mended = true;
  await w.decide("answer", "Write the file.");
  expect(await w.resume()).toMatchObject({
    status: "complete",
    steps: 43,
    milestones: [{ id: "all", status: "done" }],
  });
});

test("items come from a glob in their natural order, stay text in commands, and each has a fresh context", async () => {
  const names = ["a 2.txt", "a 10.txt", "b $(touch pwned);'.txt"];
  const executor = (request) =>
    request.body.messages.length === 2 ? read(itemOf(request)) : [write(`${itemOf(request)}.ok`), finish()];
  const w = await world(
    { executor },
    Object.fromEntries(names.map((name, index) => [`in/${name}`, `content ${index}`])),
  );
  const checks = [{ run: "ls {item}.ok", matches: "^{item}" }];

  expect((await w.run({ milestones: [each("in/*.txt", { checks })] })).status).toBe("complete");
  expect([...new Set(w.asked("executor").map(itemOf))]).toEqual(names.map((name) => `in/${name}`));
  expect(
    w
      .asked("executor")
      .at(-1)
      .text.match(/content \d/g),
  ).toEqual(["content 2"]);
  expect([w.has("pwned"), w.asked("summarizer")]).toEqual([false, []]);
});

test("a glob that matches nothing does not pass, and an item that a later one destroys is caught at the end", async () => {
  const executor = (request) => (itemOf(request) === "b" ? [shell("rm out/a"), ...doing(request)] : doing(request));
  const w = await world({ executor });
  const job = { milestones: [each("?")], budget: { replans: 0 } };
  expect(await w.run(job)).toMatchObject({
    status: "needs_human",
    reason: expect.stringContaining("no file matches ?"),
  });

  w.write({ a: "", b: "" });
  await w.decide("approve");
  expect((await w.resume()).reason).toMatch(/final checks.*out\/a/);
});

test("twenty failures in a row stop the round, and help takes it up without losing an item", async () => {
  const w = await world({ executor: (request) => (request.index < 20 ? giveUp("No access.") : doing(request)) });
  expect(await w.run({ milestones: [each(22)] })).toMatchObject({ status: "needs_human", steps: 20 });
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "complete", steps: 42 });
});

test("100,000 items keep state and prompts as small as three do, and a rewind finds its place in the list", async () => {
  const sizes = [];
  for (const count of [9, 100_000]) {
    const w = await world({ executor: doing });
    await w.run({ milestones: [each({ count })], budget: { steps: 6 } });
    const { state } = await w.longhaul.show(w.name, "step:6");
    sizes.push(JSON.stringify(state).length + w.asked("executor").at(-1).text.length);

    await w.longhaul.rewind(w.name, "milestone:all.2");
    await w.resume({ budget: { steps: 7 } });
    expect([itemOf(w.asked("executor").at(-1)), w.has("out/4")]).toEqual(["3", false]);
  }
  expect(sizes[1] - sizes[0]).toBeLessThan(40);
});

test("a coarse milestone is planned when it is reached, from the files as they then are, and collapses when done", async () => {
  const big = making("big", { expand: true, checks: [{ file: "last" }] });
  const w = await world({
    planner: [
      plan([making("first"), big]),
      plan([making("first")]),
      plan([making("part"), each(["x", "y"])]),
      plan([making("last")]),
    ],
    executor: (request) => (request.milestone.startsWith("all.") ? doing(request) : obliging(request)),
  });
  const status = await w.run({ budget: { steps: 100, deadline: "2099-01-01" } });

  const [, expanding, again, repairing] = w.asked("planner");
  expect(expanding.text).toMatch(
    /only the steps of big.*Its share of the budget is 99 steps.*until 20.*holds:\nfirst/s,
  );
  expect(again.latest).toContain('"first" is used twice');
  expect(repairing.text).toContain("last does not exist");
  expect(w.asked("executor").map(({ milestone }) => milestone)).toEqual(["first", "part", "all.1", "all.2", "last"]);
  expect(w.asked("executor")[2].text).toContain(
    "- [ ] big: Make big\n  - [x] part: Make part (Done.)\n  - [ ] all: Do {item}\n    - [ ] all.1: Do x",
  );
  expect([status.status, status.milestones.map(({ id }) => id)]).toEqual(["complete", ["first", "big"]]);
  w.model.assertFollowed();
});

test("expansion ends at a depth of three, and a failure in the depths replans only its own branch", async () => {
  const coarse = (id) => making(id, { expand: true, checks: [{ file: "leaf" }] });
  const w = await world({
    planner: [...["b", "c", "d"].map((id) => plan([coarse(id)])), plan([making("wrong")]), plan([making("leaf")])],
    executor: [giveUp("Not this way."), obliging, obliging],
  });
  const { status, milestones } = await w.run({ milestones: [coarse("a"), making("after")] });
  expect(w.asked("planner")[3].latest).toContain("as deep as it may be");
  expect(w.asked("planner")[4].text).toMatch(
    /only the steps of c.*unfinished milestones and their checks:\n- wrong: [^\n]*\n\n/s,
  );
  expect([status, milestones.map(({ id }) => id)]).toEqual(["complete", ["a", "after"]]);
});

test("a branch that overruns its share of the budget is planned anew, so that its sibling is not starved", async () => {
  const coarse = (id) => making(id, { expand: true, checks: [{ file: "one" }] });
  const dawdle = Array.from({ length: 6 }, (_, index) => write("draft", String(index)));
  const w = await world({
    planner: [plan([making("one"), making("two"), making("three")]), plan([making("quick")]), plan([making("other")])],
    executor: [...dawdle, obliging, obliging, obliging],
  });
  expect((await w.run({ milestones: [coarse("a"), coarse("b")], budget: { steps: 12 } })).status).toBe("complete");
  expect(w.asked("planner").map(({ text }) => /share of the budget is (\d+) steps/.exec(text)[1])).toEqual([
    "6",
    "3",
    "4",
  ]);
  expect([w.has("one"), w.has("two")]).toEqual([true, false]);
});

test("a delegate reads in a context of its own, cannot write or delegate, and only its answer comes back", async () => {
  const w = await world(
    {
      executor: [[write("mine", "private thought"), delegate("Which port?")], obliging],
      delegate: [[read("config"), write("config", "x"), delegate("And you?")], "Port 8080."],
    },
    { config: "port = 8080, and much else" },
  );
  expect(await w.run({ milestones: [making("m")] })).toMatchObject({ status: "complete", steps: 2 });

  const [first, second] = w.asked("delegate");
  expect(first.body.tools.map((tool) => tool.function.name)).toEqual([
    "read_file",
    "list_files",
    "search_files",
    "recall",
  ]);
  expect(first.text).not.toContain("private thought");
  expect(second.latest).toMatch(/much else.*no tool "write_file".*no tool "delegate"/s);
  expect(w.asked("executor")[1].text).toContain("Port 8080.");
  expect(w.asked("executor")[1].text).not.toContain("much else");
  expect(await w.report()).toMatch(/delegate, scripted: 2 calls/);
  expect((await w.logs("reply")).map(({ role }) => role)).toEqual(["executor", "delegate", "delegate", "executor"]);
});

test("a delegate that never stops reading is cut short", async () => {
  const w = await world({ executor: [delegate("Why?"), obliging], delegate: () => read("missing") });
  await w.run({ milestones: [making("m")] });
  expect([w.asked("delegate").length, w.asked("executor")[1].latest]).toEqual([
    12,
    expect.stringContaining("no answer"),
  ]);
});

test("every reply delegates three more questions, under one cost cap, with a restart in between", async () => {
  const three = ({ index }) => [1, 2, 3].map((number) => delegate(`Question ${index}.${number}?`));
  const w = await world({ executor: three, delegate: three });
  const job = {
    milestones: [making("m")],
    models: { default: { price: { input: 10, output: 10 }, max_output_tokens: 300 } },
    budget: { cost: 0.5 },
  };
  const child = w.cli(w.runArgs(job));
  await until(() => w.asked("delegate").length >= 5);
  child.kill("SIGKILL");
  await child;

  const { status, spent } = await w.resume();
  const billed =
    w.model.requests.reduce((sum, { body }) => sum + JSON.stringify([body.messages, body.tools]).length / 4, 0) / 1e5;
  expect([status, w.asked("executor").length > 0, w.asked("delegate")[7].body.messages.length > 2]).toEqual([
    "halted",
    true,
    true,
  ]);
  expect(billed).toBeLessThanOrEqual(spent.cost);
  expect(spent.cost).toBeLessThanOrEqual(0.5);
});
