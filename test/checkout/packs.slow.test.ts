import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Coverage } from "../../src/checkout/snapshots/coverage.js";
import { Git } from "../../src/checkout/snapshots/git.js";
import { ensureTrees, storePack } from "../../src/checkout/snapshots/packs.js";
import { Snapshots } from "../../src/checkout/snapshots/snapshots.js";
import { Trees } from "../../src/checkout/snapshots/trees.js";
import { obliging, shell } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { database, scratch, writeFiles } from "../support/world.js";
import { leaseOn, wrapped } from "../support/wrapped.js";

test("a new machine gets the snapshots of many steps with as many queries and git processes as those of one", async () => {
  const db = database();
  const lease = await leaseOn(db);
  const folder = scratch();
  const own = await Git.open(scratch(), folder);
  const snapshots = new Snapshots(own, new Coverage(own, { rules: [], counted: [], ignored: [], nested: [] }, [], []));
  const trees = [];
  const costOfFetching = async () => {
    let cost = 0;
    const git = await Git.open(scratch(), folder);
    const spawning = vi.spyOn(git, "attempt");
    const counting = wrapped(db, (_, send) => ++cost && send());
    await ensureTrees({ db: counting, thread: lease.thread }, git, [trees.at(-1)]);
    cost += spawning.mock.calls.length;
    return { cost, contents: await Promise.all(trees.map((tree) => git.run(["show", `${tree}:log`]))) };
  };
  const step = async (index) => {
    writeFiles(folder, { log: `step ${index}`, same: String(index % 2) });
    trees.push(await snapshots.take([]));
    await storePack(lease, new Trees(own), trees.at(-1), trees.at(-2) ?? null);
  };

  await step(0);
  const { cost } = await costOfFetching();
  for (let index = 1; index < 12; index++) await step(index);
  expect(await costOfFetching()).toEqual({ cost, contents: trees.map((_, index) => `step ${index}`) });
});

test("a few bytes added to a large file take little room, here and in Postgres, and each version comes back from there", async () => {
  const appends = ["one", "two", "three", "four"].map((word) => shell(`echo ${word} >> large`));
  const w = await ownersWorld({ executor: [...appends, obliging] }, { large: randomBytes(2e6) });
  const { thread } = await w.run({ milestones });
  const dir = join(w.env.LONGHAUL_HOME, "snapshots", `${thread}.git`);
  const onDisk = async () => Number.parseInt(await w.sh(`du -sb ${dir}`), 10);
  const [{ bytes }] = await database().query(
    "select sum(length(bytes))::int as bytes from longhaul.packs where thread_id = $1",
    [thread],
  );
  expect(Math.max(bytes, await onDisk())).toBeLessThan(2.5e6);

  rmSync(dir, { recursive: true });
  await w.longhaul.rewind(w.name, "step:3");
  expect([await w.sh("tail -c 14 large"), (await onDisk()) < 2.5e6]).toEqual(["one\ntwo\nthree", true]);
});
