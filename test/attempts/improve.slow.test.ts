import { expect, test } from "vitest";
import { finish, giveUp, write } from "../support/calls.js";
import { ownersWorld } from "../support/owner.js";
import { minimizing, SIZES, shrinking } from "../support/tally.js";

const sizes = (executor, script) => ownersWorld({ executor }, SIZES, script);
const keeps = ({ improvements: [{ rounds }] }) => rounds.map(({ kept }) => kept);

test("only a gain that keeps the invariants and leaves the benchmark alone is kept, and each round hears of the others", async () => {
  const w = await sizes([
    shrinking(80),
    shrinking(90),
    shrinking(10, "gone"),
    [write("measure.sh", "echo size: 1 bytes"), finish()],
    [write("test/keep.sh", "true"), ...shrinking(9, "gone")],
    giveUp("no idea"),
    shrinking(40),
  ]);
  const args = ["--minimize", "sh measure.sh", "--target", "50", "--check", "sh test/keep.sh", "--name", w.name];
  const { exitCode, stdout } = await w.cli(["run", "--goal", "Shrink it.", ...args]);

  expect({ exitCode, stdout }).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/from 100 to 40 \(-60%\).*█+ +40 kept/s),
  });
  const status = await w.longhaul.status(w.name);
  expect(status.improvements[0].rounds.map(({ kept, runs, why }) => [kept, runs, why])).toEqual([
    [true, 6, "it beats 100 (measured in 6 runs)."],
    [false, 2, "it does not beat 80 (measured in 2 runs)."],
    [false, 0, expect.stringContaining("sh test/keep.sh` failed")],
    [false, 0, expect.stringContaining("configuration: measure.sh")],
    [false, 0, expect.stringContaining("configuration: test/keep.sh")],
    [false, 0, "the model gave up: no idea"],
    [true, 6, "it beats 80 (measured in 6 runs)."],
  ]);
  expect([w.read("code").length, w.read("measure.sh"), w.read("test/keep.sh")]).toEqual([
    40,
    SIZES["measure.sh"],
    SIZES["test/keep.sh"],
  ]);
  expect(w.asked("executor")[2].text).toContain(
    "Round 2 was dropped at 90, as it does not beat 80 (measured in 2 runs). The model said: `Made it 90.`",
  );
  // The plot is a block of its own, which it would not be after the list.
  expect(await w.report()).toMatch(/\n {4}[^\n]*\n\n- \[.\] Round 1 .*- \[x\] Round 7 was kept at 40/s);
});

test("a missed target asks the owner with the best landed, and their help gives further rounds", async () => {
  const w = await sizes([shrinking(80), shrinking(85), shrinking(20)]);
  const stuck = await w.run(minimizing({ target: 30, patience: 1 }));
  expect(stuck).toMatchObject({
    status: "needs_human",
    reason: expect.stringContaining("from 100 to 80 (-20%), and the target is 30"),
  });
  expect(w.read("code")).toHaveLength(80);

  w.write({ "notes.txt": "mine" });
  await w.decide("approve");
  expect(keeps(await w.resume())).toEqual([true, false, true]);
  expect([w.read("code").length, w.read("notes.txt")]).toEqual([20, "mine"]);
});

test.each([
  [undefined, "complete"],
  [30, "halted"],
])(
  "a spent budget drops the unfinished round and lands the best: with a target of %s the job is %s",
  async (target, ending) => {
    const w = await sizes([shrinking(80), write("code", "half done")]);
    expect((await w.run(minimizing({ target }, { budget: { steps: 2 } }))).status).toBe(ending);
    expect(w.read("code")).toBe("keep".padEnd(80, "-"));
  },
);

test("with no gain the job is not complete, and a stronger model has had its turn first", async () => {
  const w = await sizes(() => shrinking(120));
  const status = await w.run(minimizing({ patience: 1 }, { models: { escalate: ["strong"] } }));
  expect(status).toMatchObject({
    status: "needs_human",
    reason: expect.stringContaining("No change has improved the number"),
  });
  expect(w.asked("executor").map(({ body }) => body.model)).toEqual(["scripted", "strong"]);
  expect(w.read("code")).toBe(SIZES.code);
});

test("a benchmark that gives no number stops the job before it spends", async () => {
  const w = await sizes([]);
  const status = await w.run(minimizing({ run: "echo fine" }));
  expect(status).toMatchObject({
    status: "needs_human",
    steps: 0,
    reason: expect.stringContaining("printed no number"),
  });
});

test("on a branch each round that is kept is a commit, and a job needs no check beside its number", async () => {
  const w = await sizes(
    [shrinking(120), shrinking(110), shrinking(130)],
    "git init -q . && git add -A && git commit -qm start",
  );
  const milestones = [{ id: "grow", maximize: { run: "sh measure.sh", matches: "size: (\\d+)", rounds: 3 } }];
  const { status, branch } = await w.run({ milestones, workspace: { isolation: "copy" } });
  expect(status).toBe("complete");
  expect(await w.sh(`git log --format=%s ${branch}`)).toMatch(
    /^grow, round 3: Made it 130.\ngrow, round 1: Made it 120.\nstart/,
  );
});
