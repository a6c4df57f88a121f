import { expect, test, vi } from "vitest";
import { Git } from "../../src/workspace/git.js";
import { ensureTrees, storePack } from "../../src/workspace/packs.js";
import { Snapshots } from "../../src/workspace/snapshots.js";
import { database, scratch, writeFiles } from "../support/world.js";
import { leaseOn, wrapped } from "../support/wrapped.js";

test("a new machine gets the snapshots of many steps with as many queries and git processes as those of one", async () => {
  const db = database();
  const lease = await leaseOn(db);
  const folder = scratch();
  const snapshots = new Snapshots(await Git.open(scratch(), folder, []), []);
  const trees = [];
  const costOfFetching = async () => {
    let cost = 0;
    const git = await Git.open(scratch(), folder, []);
    const spawning = vi.spyOn(git, "spawn");
    const counting = wrapped(db, (_, send) => ++cost && send());
    await ensureTrees({ db: counting, thread: lease.thread }, git, [trees.at(-1)]);
    cost += spawning.mock.calls.length;
    return { cost, contents: await Promise.all(trees.map((tree) => git.run(["show", `${tree}:log`]))) };
  };
  const step = async (index) => {
    writeFiles(folder, { log: `step ${index}`, same: String(index % 2) });
    trees.push(await snapshots.take([]));
    await storePack(lease, snapshots.git, trees.at(-1), trees.at(-2) ?? null);
  };

  await step(0);
  const { cost } = await costOfFetching();
  for (let index = 1; index < 12; index++) await step(index);
  expect(await costOfFetching()).toEqual({ cost, contents: trees.map((_, index) => `step ${index}`) });
});
