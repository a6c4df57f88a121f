import { expect, test } from "vitest";
import { finishDespite, UNCUT } from "../support/sweep.js";

/* A short sweep, which needs no sandbox. sweep.slow.test.ts cuts a longer job, with commands, at every write. */

test.for(["before", "after"])("cut off %s each action and each undo, the job ends as it does uncut", async (side) => {
  const { outcome, cuts } = await finishDespite({ side: () => side });
  expect([cuts, outcome]).toEqual([4, UNCUT]);
});
