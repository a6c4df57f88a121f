import { join } from "node:path";
import { expect, test } from "vitest";
import { making, obliging, shell, write } from "../support/calls.js";
import { hasPs, processesWith } from "../support/processes.js";
import { database, gate, hasSandbox, inPlace, needs, until, world } from "../support/world.js";

const milestones = [making("m")];

test.for(["auto", "off"])(
  "kill -9 during a long command, sandbox %s, ends it and puts the files back",
  async (sandbox, context) => {
    needs(context, hasPs, "ps");
    needs(context, hasSandbox || sandbox === "off", "a sandbox");
    const marker = `sleep 7${process.pid}`;
    const w = await world(
      { executor: [shell(`echo line >> log; test -e go.log || ${marker}`), obliging] },
      { ".gitignore": "go.log", log: "" },
    ).then(inPlace);
    const first = w.cli(w.runArgs({ milestones, tools: { shell: { sandbox } } }));
    await until(() => w.read("log") === "line\n");
    first.kill("SIGKILL");
    await first;
    await until(async () => (await processesWith(marker)).length === 0);
    expect(await w.longhaul.status(w.name)).toMatchObject({ status: "paused" });

    w.write({ "go.log": "" });
    expect((await w.resume()).status).toBe("complete");
    // Outside a sandbox a command may have done anything, so the model decides whether to run it again.
    expect(w.read("log")).toBe(sandbox === "auto" ? "line\n" : "");
    expect(w.asked("executor")[1].latest).toContain(
      sandbox === "auto" ? "Exit code 0" : "effects outside them are unknown",
    );
  },
);

test("of two resumes at once, one runs and the other exits 7", async () => {
  const held = gate();
  const w = await world({ executor: [write("x"), (request) => held.opened.then(() => obliging(request))] });
  await w.run({ milestones, budget: { steps: 1 } });
  const both = [0, 1].map(() => w.cli(["resume", w.name, "--budget", "steps=9", "--json"]));

  const loser = await Promise.race(both);
  expect([loser.exitCode, JSON.parse(loser.stdout).status]).toEqual([7, "running"]);
  held.open();
  expect((await Promise.all(both)).map(({ exitCode }) => exitCode).sort()).toEqual([0, 7]);
  w.model.assertFollowed();
});

test("in place, a second thread in the same folder exits 7, and leaves no thread behind", async () => {
  const held = gate();
  const w = await world({ executor: [(request) => held.opened.then(() => obliging(request))] }, { "sub/a": "" }).then(
    inPlace,
  );
  const running = w.run({ milestones });
  await until(() => w.model.requests.length === 1);

  const args = w.runArgs({ milestones, workspace: { path: join(w.folder, "sub") } }).with(3, `${w.name}-2`);
  expect((await w.cli(args)).exitCode).toBe(7);
  await expect(w.longhaul.status(`${w.name}-2`)).rejects.toThrow("no thread");
  held.open();
  await running;
});

test("an owner that was frozen past its lease wakes to write nothing and start no tool", async () => {
  const held = gate();
  const w = await world({ executor: [() => held.opened.then(() => write("stale")), obliging] });
  const frozen = w.cli(w.runArgs({ milestones }));
  await until(() => w.model.requests.length === 1);
  frozen.kill("SIGSTOP");
  held.open();
  await database().query("update longhaul.threads set lease_expires_at = now() where name = $1", [w.name]);
  const finished = await w.resume();
  const log = await w.longhaul.logs(w.name);

  frozen.kill("SIGCONT");
  expect((await frozen).exitCode).toBe(7);
  expect(w.has("stale")).toBe(false);
  expect(await w.longhaul.status(w.name)).toEqual(finished);
  expect(await w.longhaul.logs(w.name)).toEqual(log);
});

test("kill -9 during a model call costs that one call, and what was done before it is not done again", async () => {
  const w = await world({ executor: [shell("echo one >> log"), () => gate().opened, obliging] });
  const killed = w.cli(w.runArgs({ milestones }));
  await until(() => w.model.requests.length === 2);
  killed.kill("SIGKILL");
  await killed;

  expect([(await w.resume()).status, w.read("log")]).toEqual(["complete", "one\n"]);
  expect(w.model.requests[2].body.messages).toEqual(w.model.requests[1].body.messages);
  w.model.assertFollowed();
});
