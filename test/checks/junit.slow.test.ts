import { expect, test } from "vitest";
import { finish, making, shell, write } from "../support/calls.js";
import { ownersWorld } from "../support/owner.js";
import { world } from "../support/world.js";

/** Reports each file in `results` as a test. A file holds nothing, `<failure/>` or `<skipped/>`. */
const RUNNER = `test -e mute && exit 0
{ echo '<testsuites>'; for f in results/*; do echo "<testcase name='\${f#*/}'>$(cat $f)</testcase>"; done; echo '</testsuites>'; } > junit.xml
! grep -q failure junit.xml`;
const FILES = { "run.sh": RUNNER, "results/good": "", "results/red": "<failure/>", "results/redder": "<failure/>" };
const CHECK = { run: "sh run.sh", junit: "junit.xml" };
const claiming = (...commands) => ({ executor: commands.map((command) => [shell(command), finish()]) });

test("a test that vanishes or is skipped fails the check, and so does a report that is missing, stale or malformed", async () => {
  const steps = [
    ["touch mute", "The report junit.xml is missing"],
    [
      "rm mute results/red; : > results/redder",
      "are missing.\nTests: 2 passed, 1 fixed, 1 missing.\nFixed: redder\nMissing: red",
    ],
    ["echo '<skipped/>' > results/red", "Now skipped: red"],
    ["touch mute", "The report junit.xml is stale"],
    ["rm -f mute; echo '<' > results/red", "The report junit.xml is malformed"],
  ];
  const w = await ownersWorld(claiming(...steps.map(([command]) => command), ": > results/red"), FILES);
  expect((await w.run({ milestones: [{ id: "m", checks: [CHECK] }], budget: { attempts: 9 } })).status).toBe(
    "complete",
  );
  for (const [index, [, said]] of steps.entries()) expect(w.asked("executor")[index + 1].latest).toContain(said);
});

test("a ratchet lets a job start from a red suite, and holds each test that has passed since", async () => {
  const w = await ownersWorld(
    claiming("touch a; : > results/red", "touch b; echo '<failure/>' > results/red", ": > results/red"),
    FILES,
  );
  const keys = { milestones: [making("a"), making("b")], invariants: [{ ...CHECK, ratchet: true }] };
  const halted = await w.run({ ...keys, budget: { steps: 2 } });
  const lines = "Tests: 1 passed, 1 still failing, 1 newly broken.\nStill failing: redder\nNewly broken: red";
  expect([halted.tests[0].broken, (await w.cli(["status", w.name])).stdout]).toEqual([
    { count: 1, names: ["red"] },
    expect.stringContaining(lines),
  ]);

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect([w.asked("executor")[2].latest, await w.report()]).toEqual([
    expect.stringContaining(lines),
    expect.stringMatching(/Fixed: red\n {2}Still failing: redder/),
  ]);
});

const report = (...cases) => `<testsuites><testsuite name="s">${cases.join("")}</testsuite></testsuites>`;

test("a folder of reports is read, without those that the command did not write", async () => {
  const writing = (name) => `echo '${report(`<testcase name="${name}"/>`)}' > out/${name}.xml`;
  const checks = [{ run: `${writing("a")}; ${writing("b")}; test -f done`, junit: "out" }];
  const stale = { "out/old.xml": report('<testcase name="old"><failure/></testcase>'), ".gitignore": "out" };
  const w = await world({ executor: [[write("done"), finish()]] }, stale);
  const { status, tests } = await w.run({ milestones: [{ id: "m", checks }] });
  expect([status, tests[0].passed]).toEqual(["complete", 2]);
});

test("a ratchet does not hold when the exit code turns red and no test has failed", async () => {
  const ratchet = {
    run: `echo '${report('<testcase name="a"/>')}' > r.xml; test ! -f done`,
    junit: "r.xml",
    ratchet: true,
  };
  const w = await world({ executor: () => [write("done"), finish()] }, { ".gitignore": "r.xml" });
  const keys = { invariants: [ratchet], budget: { attempts: 1, replans: 0 } };
  expect((await w.run({ milestones: [{ id: "m", checks: [{ file: "done" }] }], ...keys })).status).toBe("needs_human");
});
