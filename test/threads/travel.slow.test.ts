import { readdirSync } from "node:fs";
import { Command } from "@langchain/langgraph";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { billing, draft, pay } from "../support/billing.js";
import { call, finish, making, obliging, read, shell, write } from "../support/calls.js";
import { checkpointOf, WAYS } from "../support/travel.js";
import { gate, until, world, writeFiles } from "../support/world.js";

test("a fork is rewound to a step from before it: its own draft is undone, and its parent's payment stays", async () => {
  const ask = call("ask_human", { question: "Go on?" });
  const w = await billing(
    { executor: [write("one"), [write("two"), pay("ann")], obliging, [draft("x"), write("three")], ask, obliging] },
    { pay: { approve: false } },
  );
  await w.start();
  const { thread, workspace } = await w.longhaul.fork(w.name, "step:2");
  await w.longhaul.resume(thread);
  await w.longhaul.rewind(thread, "step:1");
  expect({ fork: readdirSync(workspace), parent: readdirSync(w.folder), journal: w.journal() }).toEqual({
    fork: ["one"],
    parent: ["m", "one", "two"],
    journal: ["pay ann 100", "draft x", "delete x"],
  });

  expect((await w.longhaul.resume(thread)).status).toBe("complete");
  expect(w.asked("executor")[5].text).toMatch(/already happened.*billing__pay/s);
  expect((await w.longhaul.diff(thread)).files.map(({ path }) => path)).toEqual(["m", "one"]);
  expect(await w.longhaul.fileHistory(thread, "three")).toEqual([]);
});

test("going back to a question that was answered asks it again", async () => {
  const w = await world({ executor: obliging });
  const { thread } = await w.run({ milestones, approve: ["milestones"] });
  await w.decide("approve");
  await w.resume();

  await w.longhaul.rewind(w.name, "milestone:m");
  const [again] = (await w.resume()).waiting;
  expect([again.kind, again.id === "m1"]).toEqual(["milestone", false]);

  await WAYS.invoke(w, "milestone:m");
  expect(await w.resume()).toMatchObject({ status: "needs_human", waiting: [{ id: "m1" }] });
  const resume = { id: "m1", decision: "reject", text: "A different answer." };
  const replayed = await w.longhaul.graph.invoke(new Command({ resume }), await checkpointOf(w, "milestone:m"));
  expect(replayed.steering).toEqual([expect.stringContaining("A different answer.")]);
  expect((await w.longhaul.status(thread)).status).toBe("needs_human");
});

test("rewinding a live thread exits 7, and forking it works", async () => {
  const held = gate();
  const w = await world({ executor: [write("one"), (request) => held.opened.then(() => obliging(request))] });
  const running = w.run({ milestones });
  await until(() => w.model.requests.length === 2);

  expect((await w.cli(["rewind", w.name, "step:0"])).exitCode).toBe(7);
  expect((await w.longhaul.fork(w.name, "step:1")).status).toBe("paused");
  held.open();
  expect((await running).status).toBe("complete");
});

const milestones = [making("m")];
const sh = async (cwd, script) => (await execa("sh", ["-c", script], { cwd })).stdout;

test("one checkpoint forked twice with different edits, then a restart: each branch reads its own", async () => {
  const executor = (request) => {
    if (request.index === 0) return shell("seq 20000; echo parent > note");
    return request.latest.includes("A person changed")
      ? [read("note"), read(/result:\d+/.exec(request.text)[0], { limit: 1 })]
      : obliging(request);
  };
  const w = await world({ executor }, { ".gitignore": "built" });
  await w.run({ milestones, setup: "echo ran >> setup.log; touch built" });
  const forks = [];
  for (const side of ["left", "right"]) {
    const { stdout } = await w.cli(["fork", w.name, "step:1", "--name", `${w.name}-${side}`, "--json"]);
    forks.push(JSON.parse(stdout));
    expect(await sh(forks.at(-1).workspace, "ls; cat note setup.log")).toBe("built\nnote\nsetup.log\nparent\nran");
    writeFiles(forks.at(-1).workspace, { note: side });
  }
  const restarted = new Longhaul({ env: w.env });
  onTestFinished(() => restarted.close());
  for (const { thread } of forks) expect((await restarted.resume(thread)).status).toBe("complete");

  expect([3, 5].map((index) => w.asked("executor")[index].latest.split("\n[")[0])).toEqual([
    "left\nExit code 0",
    "right\nExit code 0",
  ]);
  expect(w.read("note")).toBe("parent\n");
  await expect(w.longhaul.fork(w.name, "step:1", { name: w.name })).rejects.toThrow("is taken");
});

test("history, show and diff tell the past exactly, and a rewind can itself be undone", async () => {
  const w = await world({ executor: [write("a", "1\n"), finish(), write("a", "2\n"), obliging] });
  await w.run({ milestones: [making("a"), making("b")], budget: { milestone_steps: 6 } });
  const history = JSON.parse((await w.cli(["history", w.name, "--json"])).stdout);
  expect(history.flatMap(({ point }) => point ?? [])).toEqual([
    "milestone:b",
    "step:4",
    "step:3",
    "milestone:a",
    "step:2",
    "step:1",
    "step:0",
  ]);

  for (const [index, { body }] of w.asked("executor").entries()) {
    const { prompt } = await w.longhaul.show(w.name, `step:${index + 1}`);
    expect(prompt).toEqual({ messages: body.messages, tools: body.tools.map((tool) => tool.function) });
  }
  expect((await w.cli(["show", w.name, "Step:3"])).stdout).toMatch(
    /=== State.*=== Prompt.*Current milestone: b.*=== Reply.*Wrote a/s,
  );
  expect((await w.cli(["diff", w.name, "milestone:a", "step:3"])).stdout).toContain("-1\n+2");
  expect((await w.longhaul.diff(w.name, "step:3")).files).toEqual([{ path: "b", status: "added" }]);
  expect(await w.cli(["rewind", w.name, "step:99"])).toMatchObject({ exitCode: 2 });

  w.write({ mine: "a later edit" });
  const rewound = await w.cli(["rewind", w.name, "milestone:a", "--json"]);
  expect(rewound).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(`Changed in ${w.folder}: a, b`) });
  expect(JSON.parse(rewound.stdout)).toMatchObject({
    status: "paused",
    milestones: [{ status: "done" }, { status: "pending" }],
  });
  expect([w.read("a"), w.has("b"), w.has("mine")]).toEqual(["1\n", false, true]);

  await w.longhaul.rewind(w.name, "milestone:b");
  expect([w.read("a"), (await w.resume()).status]).toEqual(["2\n", "complete"]);
  w.model.assertFollowed();
});
