import { expect, test } from "vitest";
import { call, finish, making, write } from "../support/calls.js";
import { finishDespite, UNCUT } from "../support/sweep.js";

/* A short sweep, which needs no sandbox. sweep.slow.test.ts cuts a longer job, with commands, at every write. */

test.for(["before", "after"])("cut off %s each action and each undo, the job ends as it does uncut", async (side) => {
  const { outcome, cuts } = await finishDespite({ side: () => side });
  expect([cuts, outcome]).toEqual([4, UNCUT]);
});

test("cut off at every database write of a short job, it edits once and pays once", async () => {
  const edit = call("edit_file", { path: "file", old_text: "old", new_text: "old and new" });
  const executor = () => [edit, call("pay", { to: "ann" }), write("m"), finish()];
  const job = { executor, keys: { milestones: [making("m")] }, approve: false };

  let total = 0;
  for (let write = 0; ; write++) {
    const { outcome, cuts, calls } = await finishDespite({ write }, job);
    expect({ write, ...outcome }).toEqual({
      write,
      files: "./file:old and new\n./m:x",
      journal: ["pay ann"],
      doubts: [],
    });
    expect(calls).toBeLessThanOrEqual(1 + cuts);
    if (cuts === 0) break;
    total += cuts;
  }
  expect(total).toBeGreaterThan(25);
});
