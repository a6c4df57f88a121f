import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { billing, draft, pay, UNDO } from "../support/billing.js";
import { giveUp, making, obliging, plan } from "../support/calls.js";
import { scratch } from "../support/world.js";

const free = { approve: false };

test("an abandoned milestone's reversible actions are undone newest first, which frees their keys", async () => {
  const w = await billing(
    {
      planner: [plan([making("m")])],
      executor: [
        [draft("kept"), ...obliging({ milestone: "a" })],
        [draft("x"), pay("ann"), draft("y"), giveUp("no")],
        draft("x"),
        obliging,
      ],
    },
    { pay: free },
  );
  expect((await w.start({ milestones: [making("a"), making("m")] })).status).toBe("complete");

  expect(w.journal()).toEqual(["draft kept", "draft x", "pay ann 100", "draft y", "delete y", "delete x", "draft x"]);
  expect(w.asked("planner")[0].text).toMatch(/UNDONE.*"x".*billing__pay.*"ann"/s);
});

test("a plain cancel undoes nothing, needs no model, and can be followed by --undo", async () => {
  const w = await billing({ executor: [[draft("x"), pay("ann")]] });
  await w.start();
  const env = { LONGHAUL_MODEL: undefined };
  expect(await w.cli(["cancel", w.name], { env })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("cancelled"),
  });
  await expect(w.decide("approve", undefined, "a1")).rejects.toThrow("not waiting");
  expect([(await w.resume()).status, w.journal()]).toEqual(["cancelled", ["draft x"]]);

  expect((await w.longhaul.cancel(w.name, { undo: true })).status).toBe("cancelled");
  expect(w.journal()).toEqual(["draft x", "delete x"]);
});

test("`cancel --undo` with its server gone stops and says so, and a plain cancel still ends the thread", async () => {
  const w = await billing({ executor: [[draft("x"), pay("ann")]] }, {}, { cwd: scratch() });
  await w.start();
  rmSync(w.keys().mcp.billing.cwd, { recursive: true });

  expect(await w.longhaul.cancel(w.name, { undo: true })).toMatchObject({
    status: "blocked",
    reason: expect.stringContaining("cannot be reached"),
  });
  expect((await w.longhaul.cancel(w.name)).status).toBe("cancelled");
});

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
