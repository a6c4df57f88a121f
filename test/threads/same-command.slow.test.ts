import { expect, test } from "vitest";
import { billing, pay } from "../support/billing.js";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { gate, until, world } from "../support/world.js";

const ask = () => call("ask_human", { question: "Go on?" });
const unnamed = (w, keys) => [...w.runArgs(keys).slice(0, 2), "--json"];
const statusOf = ({ stdout }) => JSON.parse(stdout);

test("after a payment and a kill, the same command goes on with the same thread, and pays once", async () => {
  const held = gate();
  const executor = [pay("ann"), () => held.opened.then(finish), [pay("ann"), write("m"), finish()]];
  const b = await billing({ executor }, { pay: { approve: false } });
  const args = unnamed(b, b.keys());
  const first = b.cli(args);
  await until(() => b.asked("executor").length === 2);
  first.kill("SIGKILL");
  const [, thread] = /Thread +(\S+)/.exec((await first).stderr);

  const second = await b.cli(args);
  expect(second.stderr).toMatch(/Resuming thread \w+, .* To start anew, give --again/);
  expect(statusOf(second)).toMatchObject({ thread, status: "complete" });
  expect(b.journal()).toEqual(["pay ann 100"]);
});

test("a new flag joins the thread's job, and --again, another job or a finished thread start anew", async () => {
  const w = await world({
    executor: ({ index }) => (index < 3 ? shell(`echo ${index} > log`) : obliging({ milestone: "m" })),
  });
  const keys = { milestones: [making("m")] };
  const run = async (...flags) => statusOf(await w.cli([...unnamed(w, keys), ...flags]));
  const { thread } = await run("--budget", "steps=1", "--freeze", "docs");
  expect(await run("--budget", "steps=2")).toMatchObject({ thread, status: "halted", steps: 2 });
  expect(await run()).toMatchObject({ thread, status: "halted", steps: 2 });
  expect((await w.longhaul.job(thread)).job.workspace.freeze).toEqual(["docs"]);

  const threads = [thread, (await run("--again", "--budget", "steps=1")).thread];
  threads.push((await w.longhaul.run(w.job({ ...keys, goal: "Another." }))).thread);
  threads.push((await w.longhaul.run(w.job({ ...keys, goal: "Another." }))).thread);
  expect(new Set(threads).size).toBe(4);
});

test("the first command is refused once its job has been replaced, and leaves a pause as it is", async () => {
  const w = await world({ executor: ask });
  const keys = { milestones: [making("m")] };
  const { thread } = await w.longhaul.run(w.job(keys));
  await w.longhaul.amend(thread, w.job({ ...keys, goal: "Other." }), { replace: true });
  await expect(w.longhaul.run(w.job(keys))).rejects.toThrow(/was amended.*--again/);
  await w.longhaul.pause(thread);
  expect(await w.longhaul.run(w.job({ ...keys, goal: "Other." }))).toMatchObject({ thread, steps: 1 });
});

test("starts, follow-ups and forks that come at once, or again, make one thread each", async () => {
  const w = await world({ executor: ({ index, milestone }) => (index === 0 ? ask() : obliging({ milestone })) });
  const threadsOf = async (start) => {
    const outcomes = await Promise.allSettled([start(), start(), start()]);
    return [...new Set(outcomes.map(({ value, reason }) => (value ?? reason).thread))];
  };
  const [thread, ...others] = await threadsOf(() => w.longhaul.run(w.job({ milestones: [making("m")] })));
  expect(others).toEqual([]);
  await w.longhaul.decide(thread, { decision: "answer", text: "Yes." });
  await w.longhaul.resume(thread);

  const followUp = () => w.longhaul.continue(thread, { goal: "More.", milestones: [making("n")] }, { key: "k" });
  expect([(await followUp()).thread]).toEqual(await threadsOf(followUp));
  expect(await threadsOf(() => w.longhaul.continue(thread, { goal: "Else.", milestones: [making("o")] }))).toHaveLength(
    1,
  );
  for (const options of [{ key: "k" }, { name: w.name }]) {
    const fork = () => w.longhaul.fork(thread, "step:1", options);
    expect(await threadsOf(fork)).toEqual([(await fork()).thread]);
  }
});

test("a run that writes to no terminal, as under nohup, goes on when its terminal closes", async () => {
  const held = gate();
  const w = await world({ executor: [() => held.opened.then(() => shell("true")), obliging] });
  const run = w.cli(w.runArgs({ milestones: [making("m")] }));
  await until(() => w.asked("executor").length === 1);
  process.kill(run.pid, "SIGHUP");
  held.open();
  expect(await run).toMatchObject({ exitCode: 0, stderr: expect.not.stringContaining("Pausing") });
});
