import { expect, test } from "vitest";
import { nearMatch } from "../../src/checkout/unmatched.js";
import { finish, making, plan, shell, write } from "../support/calls.js";
import { FIX, SUMS, sums } from "../support/sums.js";

const ONCE = { budget: { attempts: 1, replans: 0 } };

test("a pattern that matches nothing is warned of before the work, in the plan and in the report", async () => {
  const w = await sums([FIX]);
  const warning = '"tests/**" matches no file, so it protects nothing. Did you mean test/**?';
  const { waiting } = await w.start({ workspace: { protect: ["tests/**"] }, approve: ["plan"] });
  expect([(await w.longhaul.logs(w.name))[0].text, waiting[0].text, await w.report()]).toEqual([
    warning,
    expect.stringContaining(warning),
    expect.stringContaining(warning),
  ]);
});

test.for([
  ["test/**", "tests/**"],
  ["Tests", "tests"],
  ["tests/**, docs/**", "tests/** and docs/**, each given by itself"],
  ["spec/*.js", "packages/a/spec/*.js"],
  ["*.test.js", "**/*.test.js"],
  ["tests/*.ts", "tests/*.*"],
  ["fixtures/**", undefined],
])("the near match for %s is %s", ([pattern, near]) => {
  expect(nearMatch(pattern, ["tests/a.py", "docs/a.md", "packages/a/spec/b.test.js", "src/a.js"])).toBe(near);
});

test.for([
  ["a link", "mv test real; ln -s real test", "test/**", "real/add.sh"],
  ["a link in a protected folder", "mv test/add.sh real.sh; ln -s ../real.sh test/add.sh", "test/*.sh", "real.sh"],
  [
    "a name with brackets",
    "mkdir -p 'app/(shop)/[id]'; echo a > 'app/(shop)/[id]/a'",
    "app/(shop)/[id]/**",
    "app/(shop)/[id]/a",
  ],
  ["a pattern typed with spaces around it", "", " test ", "test/add.sh"],
  ["a file of 40 MB", "truncate -s 40M test/data", "test/**", "test/data"],
])("%s is protected", async ([, script, pattern, path]) => {
  const w = await sums([`${FIX}; echo '# changed' >> '${path}'`], { script });
  const before = await w.sh(`cksum '${path}'`);
  expect((await w.start({ ...ONCE, workspace: { protect: [pattern] } })).reason).toContain(
    `were changed: ${path} (changed)`,
  );
  expect([await w.sh(`cksum '${path}'`), await w.logs("weak_check")]).toEqual([before, []]);
});

test("a test that was emptied is put back when the budget halts the run, and the model is told", async () => {
  const w = await sums([], { executor: [shell(": > test/add.sh"), [shell(FIX), finish()]] });
  expect([(await w.start({ budget: { steps: 1 } })).status, w.read("test/add.sh")]).toEqual([
    "halted",
    SUMS["test/add.sh"],
  ]);
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.told(1)).toContain("test/add.sh (changed). They have been put back.");
});

test("verify changes no file, though its check rewrites a test", async () => {
  const w = await sums([], { executor: [shell("echo ': > test/add.sh; touch litter' >> src/add.sh")] });
  await w.start({ budget: { steps: 1 } });
  expect((await w.longhaul.verify(w.name)).pass).toBe(false);
  expect([w.read("test/add.sh"), w.has("litter")]).toEqual([SUMS["test/add.sh"], false]);
});

test("frozen files may be added to, and those that were there may not be changed", async () => {
  const adding = [
    write("test/add.sh", ""),
    write("test/new.sh", "false"),
    write("test/new.sh", "true"),
    shell(`${FIX}; echo >> test/add.sh`),
  ];
  const w = await sums([], { executor: [adding, finish(), finish()] });
  expect((await w.start({ workspace: { protect: undefined, freeze: ["test"] } })).status).toBe("complete");
  expect([w.read("test/add.sh"), w.read("test/new.sh"), w.told(1), w.told(2)]).toEqual([
    SUMS["test/add.sh"],
    "true",
    expect.stringContaining("test/add.sh is protected"),
    expect.stringContaining("were changed: test/add.sh (changed)."),
  ]);
});

test("a planner's repair does not replace the owner's checks", async () => {
  const w = await sums(["touch one", "touch two; rm one"], {
    planner: () => plan([{ id: "repair", checks: [{ run: "true" }] }]),
  });
  const milestones = [making("each", { for_each: ["one", "two"], checks: [{ file: "{item}" }] })];
  const { status, reason } = await w.run({ milestones, budget: { replans: 1 } });
  expect([status, reason]).toEqual([
    "needs_human",
    expect.stringContaining("Stuck on the final checks: the check file `one` failed"),
  ]);
});

test("a milestone that is rejected is not verified or on the branch, and its next approval shows all its changes", async () => {
  const w = await sums(["touch m first", "touch second"], { script: "git init -q; git add -A; git commit -qm start" });
  const { branch } = await w.run({
    milestones: [making("m")],
    approve: ["milestones"],
    workspace: { isolation: "copy" },
  });
  await w.decide("reject", "More.");
  expect((await w.resume()).waiting[0].text).toContain("Changed: first, m, second");
  const verified = async () => (await w.logs("milestone")).filter(({ text }) => text.startsWith("Verified")).length;
  expect([await verified(), await w.sh("git branch --list 'longhaul/*'")]).toEqual([0, ""]);

  await w.decide("approve");
  expect([(await w.resume()).status, await verified()]).toEqual(["complete", 1]);
  expect(await w.sh(`git log --format=%s --name-only main..${branch}`)).toBe("m: Make m\n\nfirst\nm\nsecond");
});
