import { expect, test } from "vitest";
import { call, finish, write } from "../support/calls.js";
import { world } from "../support/world.js";

const verdict = (pass, reason) => call("submit_verdict", { pass, reason });
const checking = (...checks) => ({ milestones: [{ id: "m", checks }] });
const writing = (text, claim) => [write("poem", text), finish(claim)];

test("a judge sees the files and not the claims, only once the programs pass, and is reported as an opinion", async () => {
  const w = await world({
    executor: [finish(), writing("Roses.", "Trust me"), writing("Roses are red.")],
    judge: [verdict(false, "It has no colour."), "Looks fine.", verdict(true, "It names red.")],
  });
  expect((await w.run(checking({ judge: "It names a colour." }, { file: "poem" }))).status).toBe("complete");

  expect(w.asked("judge")[0].text).toMatch(/"poem"\nRoses\..*It names a colour/s);
  expect(w.asked("judge")[0].text).not.toContain("Trust me");
  expect(w.asked("executor")[2].latest).toContain("It has no colour.");
  expect(await w.report()).toMatch(/## Opinions, which are not proof\n\n- A judge agreed: .*It names red/);
  expect((await w.longhaul.verify(w.name)).checks).toEqual([{ check: "file `poem`", pass: true, evidence: "" }]);
  w.model.assertFollowed();
});

test("a judge that gives no verdict, or cannot see the whole, passes nothing", async () => {
  const mute = await world({ executor: [writing("x")], judge: () => "Yes." });
  expect(await mute.run(checking({ judge: "Good." }))).toMatchObject({
    status: "blocked",
    reason: expect.stringContaining("no verdict"),
  });

  const small = await world({ executor: [writing("word ".repeat(3000))] });
  const job = {
    ...checking({ judge: "Good.", files: "poem" }),
    models: { judge: { context_window: 4000 } },
    budget: { attempts: 1, replans: 0 },
  };
  expect((await small.run(job)).reason).toContain("too long for the judge");
});

test("a human check waits whatever --yes says, a no goes back to the model, and a yes is asked for once", async () => {
  const w = await world({ executor: [writing("one"), writing("two")] });
  const job = checking({ human: "Is it moving?" }, { run: "test -e poem && date +%N > stamp" });
  expect((await w.run(job, { yes: true })).waiting).toMatchObject([
    { kind: "milestone", text: expect.stringMatching(/^Is it moving.*poem/s) },
  ]);
  await w.decide("reject", "Too short.");
  expect((await w.resume()).status).toBe("needs_human");
  expect(w.asked("executor")[1].latest).toContain("Too short.");

  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.report()).toContain("A person said yes: Is it moving?");
});
