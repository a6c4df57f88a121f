import { Command } from "@langchain/langgraph";
import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { defineTool } from "../../../src/index.js";
import { call, finish, read, shell, write } from "../../support/calls.js";
import { doing, each, itemOf } from "../../support/items.js";
import { copiesOf, isFirstCall, together } from "../../support/parallel.js";
import { hasPs, processesWith } from "../../support/processes.js";
import { collect } from "../../support/site.js";
import { database, gate, inPlace, needs, until, world } from "../../support/world.js";

const job = (more) => ({ milestones: [each(["a", "b", "c"], { parallel: 2, ...more })] });
const asking = (request) => (isFirstCall(request) ? call("ask_human", { question: "Which?" }) : doing(request));

/** Starts a job whose first two children are both in their first call, until `release`. */
async function atWork(second = doing) {
  const held = gate();
  const w = await world(
    { executor: (request) => (isFirstCall(request) ? held.opened.then(() => read("f")) : second(request)) },
    { f: "" },
  );
  const running = w.run(job());
  await until(() => w.asked("executor").length === 2);
  return { ...w, running, release: held.open };
}

test("pause lets each child finish its call, and resume repeats none", async () => {
  const w = await atWork();
  const { children, reserved } = await w.longhaul.pause(w.name);
  expect([children.map(({ item, status }) => `${item} ${status}`), reserved.tokens > 0]).toEqual([
    ["a running", "b running"],
    true,
  ]);
  w.release();
  const { status, steps, thread } = await w.running;
  expect([status, steps, copiesOf(w, thread)]).toEqual(["paused", 2, []]);
  expect((await w.cli(["ls"])).stdout).toMatch(new RegExp(`${thread.slice(0, 8)} .* paused +0/3 items`));
  expect(await w.resume()).toMatchObject({ status: "complete", steps: 6 });
});

/** Keeps the poll for holds from finding any, so that a run hears of one only when it reads its inbox. */
function muteThePoll() {
  const { query } = pg.Client.prototype;
  const spy = vi.spyOn(pg.Client.prototype, "query").mockImplementation(function (sql, ...rest) {
    return sql.includes('as "cancelledRun"') ? Promise.resolve({ rows: [] }) : query.call(this, sql, ...rest);
  });
  onTestFinished(() => spy.mockRestore());
}

test.for([
  ["pause", "paused"],
  ["cancel", "cancelled"],
])("children that hear of a %s before their parent does are not started again", async ([hold, end]) => {
  const w = await atWork();
  muteThePoll();
  await w.longhaul[hold](w.name);
  w.release();
  expect([(await w.running).status, w.asked("executor").length]).toEqual([end, 2]);
});

test("a note reaches the children at work before their next call, and those that begin later", async () => {
  const w = await atWork();
  await w.longhaul.steer(w.name, "Use tabs.");
  w.release();
  expect((await w.running).status).toBe("complete");
  expect(w.asked("executor").map(({ text }) => text.split("Use tabs.").length - 1)).toEqual([0, 0, 1, 1, 1, 1]);
  expect(w.asked("planner")).toEqual([]);
});

test("cancel cuts off the children's commands, and rm leaves nothing of them", async (context) => {
  needs(context, hasPs, "ps");
  const w = await atWork(() => shell("sleep 600.17"));
  w.release();
  await until(async () => (await processesWith("sleep 600.17")).length >= 2);
  const { children, thread } = await w.longhaul.status(w.name);
  await w.longhaul.cancel(w.name);
  expect([(await w.running).status, await processesWith("sleep 600.17"), copiesOf(w, thread)]).toEqual([
    "cancelled",
    [],
    [],
  ]);
  expect((await w.longhaul.status(children[0].thread)).status).toBe("cancelled");

  await expect(w.longhaul.remove(children[0].thread)).rejects.toThrow("Name that one instead");
  await w.longhaul.remove(w.name);
  const ids = [thread, ...children.map((child) => child.thread)];
  for (const table of ["checkpoints", "transcript", "packs", "folders"])
    expect(await database().query(`select from longhaul.${table} where thread_id = any($1)`, [ids])).toEqual([]);
});

test("an amendment reaches the children that wait, and replaces them if it changes their milestone", async () => {
  const w = await world({ executor: asking });
  const before = await w.run(job());
  await w.longhaul.amend(w.name, { goal: "Do it well.", ...job({ parallel: 3 }) });
  const kept = await w.resume();
  expect(kept.waiting.map(({ id }) => id)).toEqual(before.waiting.slice(1).map(({ id }) => id));
  await w.decide("answer", "This.", kept.waiting[0].id);
  await w.resume();
  expect(w.asked("executor").at(-1).text).toContain("# Goal\nDo it well.");

  await w.longhaul.amend(w.name, job({ instructions: "Be brief." }));
  const { children } = await w.resume();
  expect(children.map(({ thread }) => thread)).not.toContain(before.children[2].thread);
  expect((await w.longhaul.status(before.children[2].thread)).status).toBe("cancelled");
  expect(w.asked("executor").at(-1).text).toContain("Be brief.");
});

test("a fork gets children of its own, and prune keeps what the waiting ones need", async () => {
  const w = await world({
    executor: (request) =>
      itemOf(request) === "a" ? doing(request) : [write(`half-${itemOf(request)}`), asking(request)].flat(),
  });
  const { waiting, children } = await w.run(job());
  const fork = await w.longhaul.fork(w.name, (await w.longhaul.history(w.name))[0].checkpoint);
  const forked = await w.longhaul.resume(fork.thread);
  expect(new Set([...children, ...forked.children].map(({ thread }) => thread)).size).toBe(4);

  expect(await w.longhaul.prune(w.name, { keep: 1 })).toMatchObject([{ snapshots_thinned: false }]);
  for (const { id } of waiting) await w.decide("answer", "This.", id);
  expect([(await w.resume()).status, w.has("half-b"), w.has("half-c")]).toEqual(["complete", true, true]);
  await w.longhaul.remove(fork.thread);
  expect(await w.longhaul.prune(w.name, { keep: 1 })).toMatchObject([{ snapshots_thinned: true }]);
  expect((await w.longhaul.diff(w.name)).patch).toContain("half-b");
});

test("a program that drives the graph itself answers children through the interrupt, also after a replay", async () => {
  const w = await world({ executor: asking }).then(inPlace);
  const { graph } = w.longhaul;
  const config = { configurable: { thread_id: w.name } };
  const answerAll = async (result) => {
    while (result.__interrupt__)
      result = await graph.invoke(
        new Command({ resume: { id: result.__interrupt__[0].value.id, decision: "answer", text: "This." } }),
        config,
      );
    return result.status;
  };
  const asked = await graph.invoke({ job: w.job(job()) }, config);
  const [, , { config: past }] = await collect(graph.getStateHistory(config));
  expect([asked.__interrupt__[0].value.batch.length, await answerAll(asked)]).toEqual([3, "complete"]);

  const replayed = await graph.invoke(null, past);
  expect([w.has("out/a"), await answerAll(replayed), w.has("out/a")]).toEqual([false, "complete", true]);
});

test("a person's edit during the work is merged with, and never overwritten", async () => {
  const lines = (first, last) => `${first}\n2\n3\n4\n${last}\n`;
  const executor = together(2, (request) => {
    w.write({ f: lines("the owner's", "5") });
    return [...(itemOf(request) === "a" ? [write("f", lines("1", "the item's"))] : []), ...doing(request)];
  });
  const w = await world({ executor }, { f: lines("1", "5") });
  expect((await w.run({ milestones: [each(["a", "b"], { parallel: 2 })] })).status).toBe("complete");
  expect([w.read("f"), w.asked("executor").length]).toEqual([lines("the owner's", "the item's"), 2]);
});

test("with a tool that changes the workspace itself, items go one at a time, and the owner is told", async () => {
  const touch = defineTool({
    name: "touch",
    description: "Touch.",
    effect: "workspace",
    schema: z.object({}),
    run: () => w.write({ "out/a": "" }),
  });
  const w = await world({ executor: () => [call("touch", {}), finish()] }, {}, {}, { tools: [touch] });
  expect((await w.run({ milestones: [each(["a"], { parallel: 2 })] })).status).toBe("complete");
  expect((await w.logs("notice")).map(({ text }) => text)).toContainEqual(
    expect.stringContaining("one at a time, as touch"),
  );
});
