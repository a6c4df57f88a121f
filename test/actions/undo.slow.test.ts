import { expect, test } from "vitest";
import { billing, draft, pay, UNDO } from "../support/billing.js";

test.for([
  ["not_happened", ["delete stubborn", "delete first"]],
  ["happened", ["delete first"]],
  ["reject", ["delete first"]],
])("a failed undo in `cancel --undo` goes to a person, and the rest follows their %s", async ([decision, deleted]) => {
  const w = await billing({ executor: [[draft("first"), draft("stubborn"), pay("ann")]] }, { draft: UNDO });
  await w.start();
  const stuck = await w.cli(["cancel", w.name, "--undo"]);
  expect(stuck).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(/could not be undone.*it is locked.*longhaul resolve/s),
  });

  await w.decide(decision);
  expect((await w.cli(["resume", w.name])).exitCode).toBe(6);
  expect(w.journal().slice(2)).toEqual(deleted);
});
