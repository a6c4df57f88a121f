import { expect, test } from "vitest";
import { call, making, obliging, read, write } from "../support/calls.js";
import { until, world } from "../support/world.js";

const delegate = (question) => call("delegate", { question });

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
