import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitDirOf } from "../../src/workspace/location.js";
import { billing, pay } from "../support/billing.js";
import { making, obliging, write } from "../support/calls.js";
import { gate, until, world } from "../support/world.js";

const drafts = (count) => Array.from({ length: count }, () => write("draft", randomBytes(3000).toString("hex")));
const milestones = [making("one"), making("two")];

test("prune beside a live run takes nothing that it needs", async () => {
  const held = gate();
  const w = await world({
    executor: [...drafts(4), obliging, ...drafts(10), (request) => held.opened.then(() => obliging(request))],
  });
  const running = w.run({ milestones });
  await until(() => w.model.requests.length > 2);
  const results = [];
  while (w.asked("executor").length < 16) results.push(...(await w.longhaul.prune(w.name, { keep: 1 })));
  held.open();

  expect(await running).toMatchObject({ status: "complete", steps: 16 });
  expect([
    results.some(({ checkpoints }) => checkpoints.removed > 0),
    results.some(({ snapshots_thinned }) => snapshots_thinned),
  ]).toEqual([true, false]);
  for (const { checkpoint } of (await w.longhaul.history(w.name)).slice(0, -1)) {
    expect((await w.longhaul.show(w.name, checkpoint)).state.job.goal).toBe("Do the job.");
  }
});

test("rm leaves the owner's folder, the forks and the keys of what was done", async () => {
  const key = `payment:{to}:${randomBytes(4).toString("hex")}`;
  const w = await billing(
    { executor: [write("a", "kept"), pay("ann"), obliging, pay("ann"), obliging] },
    { pay: { approve: false, key } },
  );
  const { thread } = await w.start();
  const fork = await w.longhaul.fork(thread, "step:1");
  expect((await w.cli(["rm", w.name])).exitCode).toBe(0);
  await expect(w.longhaul.status(thread)).rejects.toThrow("no thread");

  for (const folder of [fork.workspace, gitDirOf(w.env.LONGHAUL_HOME, fork.thread)])
    rmSync(folder, { recursive: true });
  expect((await w.longhaul.resume(fork.thread)).status).toBe("complete");
  expect([readFileSync(join(fork.workspace, "a"), "utf8"), w.read("a"), w.journal()]).toEqual([
    "kept",
    "kept",
    ["pay ann 100"],
  ]);
  await w.longhaul.remove(fork.thread);
  expect(existsSync(fork.workspace)).toBe(false);
});
