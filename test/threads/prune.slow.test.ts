import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitDirOf } from "../../src/checkout/location.js";
import { billing, pay } from "../support/billing.js";
import { making, obliging, write } from "../support/calls.js";
import { database, gate, until, world } from "../support/world.js";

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

test("prune keeps the head, milestones, forks and abandoned ends, each with its files, and frees the rest", async () => {
  const script = [...drafts(8), obliging, ...drafts(8), obliging, ...drafts(2), obliging];
  const w = await world({ executor: script });
  const { thread } = await w.run({ milestones });
  const [abandoned] = await w.longhaul.history(thread, { limit: 1 });
  const fork = await w.longhaul.fork(thread, "step:3");
  await w.longhaul.rewind(thread, "step:12");
  await w.resume();
  const points = ["step:0", "step:3", "milestone:one", "step:12", abandoned.checkpoint, "milestone:two"];
  const moments = () => Promise.all(points.map((point) => w.longhaul.show(thread, point)));
  const records = async () => [await w.report(), await w.longhaul.logs(thread), await moments()];
  const stored = async (table, column) =>
    Number(
      (
        await database().query(`select sum(octet_length(${column})) from longhaul.${table} where thread_id = $1`, [
          thread,
        ])
      )[0].sum,
    );
  const before = [await records(), await stored("packs", "bytes"), await stored("checkpoint_blobs", "blob")];

  const [{ checkpoints }] = JSON.parse((await w.cli(["prune", w.name, "--keep", "1", "--json"])).stdout);
  expect(await records()).toEqual(before[0]);
  expect(await stored("packs", "bytes")).toBeLessThan(before[1] / 2);
  expect(await stored("checkpoint_blobs", "blob")).toBeLessThan(before[2]);
  const history = await w.longhaul.history(thread);
  expect([checkpoints.kept, history.length < 12]).toEqual([history.length, true]);
  expect(history.filter(({ parent }) => !history.some(({ checkpoint }) => checkpoint === parent))).toHaveLength(1);
  await expect(w.longhaul.rewind(thread, "step:5")).rejects.toThrow("no point");

  for (const id of [thread, fork.thread]) rmSync(gitDirOf(w.env.LONGHAUL_HOME, id), { recursive: true });
  await w.longhaul.rewind(thread, "milestone:one");
  expect([w.read("draft"), w.has("two")]).toEqual([script[7].args.content, false]);
  expect((await w.longhaul.diff(fork.thread, (await w.longhaul.history(fork.thread))[0].checkpoint)).files).toEqual([]);
});
