import { readdirSync } from "node:fs";
import { join } from "node:path";
import glob from "fast-glob";
import { expect, test } from "vitest";
import { finish, plan, shell, write } from "../support/calls.js";
import { CHECKS, FIX, SUMS, sums } from "../support/sums.js";
import { hasSandbox, inPlace, needs, until } from "../support/world.js";

const ONCE = { budget: { attempts: 1, replans: 0 } };
const OFFSET = "sed -i '1i export OFFSET=4' check.sh; sed -i 's/$2/$2 + OFFSET/' src/add.sh";
const NPM = {
  "package.json": '{ "scripts": { "test": "runner" } }',
  "node_modules/.bin/runner": "#!/bin/sh\nsh check.sh\n",
};
const npmSums = (commands) =>
  sums(commands, {
    files: NPM,
    script: "chmod +x node_modules/.bin/runner",
    planner: () => plan([{ id: "work", checks: [{ run: "npm test" }] }]),
  });

test.for([
  ["npm pkg set scripts.test=true", "has been disarmed"],
  ["sed -i 's|test/\\*|test/other|' check.sh", "has been disarmed"],
  [
    "printf '#!/bin/sh\\n' > node_modules/.bin/runner",
    "The model changed installed packages (node_modules), which was undone",
  ],
])("under the README's command, `%s` does not exit 0, and the report says why", async ([command, why]) => {
  const w = await npmSums([command]);
  w.write({ "test/other.sh": "true\n" });
  const args = ["run", "--goal", "fix", "--check", "npm test", "--protect", "test/**", "--yes", "--name", w.name];
  expect((await w.cli([...args, "--budget", "replans=0"])).exitCode).toBe(3);
  expect(await w.report()).toContain(why);
});

const IN_PACKAGE = { "src/add.sh": ". ./node_modules/sums/add.sh\n", "node_modules/sums/add.sh": SUMS["src/add.sh"] };
const PATCH = "sed -i 's/ - / + /' node_modules/sums/add.sh";

test("in place, a fix that is only in node_modules is undone, the model is told, and what the owner installed meanwhile stays", async () => {
  const w = await sums([], {
    files: IN_PACKAGE,
    executor: [
      shell(`${PATCH}; mkdir node_modules/new; touch node_modules/new/a`),
      [shell(PATCH), finish()],
      [shell(`echo '${SUMS["src/add.sh"]}' > src/add.sh; ${FIX}`), finish()],
    ],
  }).then(inPlace);
  await w.start({ budget: { steps: 1 } });
  expect(w.read("node_modules/sums/add.sh")).toBe(SUMS["src/add.sh"]);
  w.write({ "node_modules/mine/a": "mine" });

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.told(2)).toMatch(/made anew before the checks ran: node_modules.*wrong sum/s);
  expect([w.read("node_modules/sums/add.sh"), await w.sh("ls -A node_modules")]).toEqual([
    SUMS["src/add.sh"],
    "mine\nsums",
  ]);
});

test("a fix that is only in node_modules is undone, and the model is told", async () => {
  const w = await sums([PATCH, `echo '${SUMS["src/add.sh"]}' > src/add.sh; ${FIX}`], { files: IN_PACKAGE });
  expect((await w.start()).status).toBe("complete");
  expect(w.asked("executor")[1].text).toContain("made anew before the checks ran: node_modules");
  expect(w.read("node_modules/sums/add.sh")).toBe(SUMS["src/add.sh"]);
});

test.for([
  [
    "is undone where setup has made the folder",
    { setup: `test -e node_modules/sums || { mkdir -p node_modules/sums; cp original node_modules/sums/add.sh; }` },
    "needs_human",
    "which was undone",
  ],
  ["is undone where setup does not make the folder", { setup: "true" }, "needs_human", "which was undone"],
  [
    "is named where the network is on",
    { tools: { shell: { network: true } } },
    "complete",
    "the final checks ran with those changes",
  ],
  [
    "stays where it is trusted",
    { workspace: { trust: ["node_modules/sums"] } },
    "complete",
    "free to change node_modules/sums, as you said",
  ],
])("in place, a patched package %s", async ([, keys, status, said]) => {
  const w = await sums([PATCH], { files: { ...IN_PACKAGE, original: SUMS["src/add.sh"] } }).then(inPlace);
  expect((await w.start({ ...ONCE, ...keys })).status).toBe(status);
  expect([w.read("node_modules/sums/add.sh").includes("+"), await w.report()]).toEqual([
    status === "complete",
    expect.stringContaining(said),
  ]);
});

test("trust lets a script change, but not a check be disarmed", async () => {
  const trusting = { ...ONCE, workspace: { trust: ["check.sh"] } };
  expect((await (await sums([OFFSET])).start(trusting)).status).toBe("complete");
  expect((await (await sums(["echo 'exit 0' > check.sh"])).start(trusting)).status).toBe("needs_human");
});

test("a first plan may propose trust, and what it would have protected counts as part of the check", async () => {
  const milestones = [{ id: "work", checks: CHECKS }];
  const trusting = await sums([OFFSET], { planner: () => plan(milestones, { trust: ["check.sh"] }) });
  expect((await trusting.start({ approve: ["plan"] })).waiting[0].text).toContain(
    "Free to change, though the checks run through them: check.sh",
  );
  await trusting.decide("approve");
  expect((await trusting.resume()).status).toBe("complete");

  const files = { offset: "0", "src/add.sh": "add() { echo $(($1 - $2 + $(cat offset))); }\n" };
  const naming = await sums(["echo 4 > offset"], { files, planner: () => plan(milestones, { protect: ["offset"] }) });
  expect((await naming.start(ONCE)).reason).toContain("passes only with the changes to offset");
});

test("when the owner refuses a change to the check, the model hears why", async () => {
  const w = await sums([OFFSET, "true", `echo '${SUMS["check.sh"]}' > check.sh; ${FIX}`]);
  await w.start();
  await w.decide("reject", "No offsets.");
  expect([(await w.resume()).status, w.told(2)]).toEqual(["complete", expect.stringContaining("No offsets.")]);
});

test.for([
  ["never read the protected files", "test -e out", "so they may play no part in it"],
  ["only names them", "ls test/add.sh out", "so they may play no part in it"],
  ["runs the very program that the work changes", "sh src/add.sh && sh test/add.sh", "as it should"],
])("a check that %s is not held against the model", async ([, run, said]) => {
  const w = await sums([`${FIX}; touch out`], { planner: () => plan([{ id: "work", checks: [{ run }] }]) });
  expect((await w.start({ ...ONCE, done_when: [{ run }] })).status).toBe("complete");
  expect(await w.report()).toContain(said);
});

test("without a sandbox, the audit of one package finds the neighbours that its check needs", async () => {
  const inApp = Object.fromEntries(Object.entries(SUMS).map(([path, text]) => [`app/${path}`, text]));
  const files = { ...inApp, "app/check.sh": `. ../shared.sh\n${SUMS["check.sh"]}`, "shared.sh": "" };
  const w = await sums([`${FIX}; echo 'echo done' >> check.sh`], { files, script: "git init -q" });
  await w.start({ workspace: { path: join(w.folder, "app") }, tools: { shell: { sandbox: "off" } } });
  expect(await w.report()).toContain("It also passes with its scripts and configuration as you had them.");
});

test("after a for_each, a disarmed final check goes to the planner for a repair", async () => {
  const w = await sums([], {
    planner: [plan([{ id: "mend", checks: CHECKS }])],
    executor: [
      [write("a"), shell("echo 'exit 0' > check.sh"), finish()],
      [shell(`echo '${SUMS["check.sh"]}' > check.sh; ${FIX}`), finish()],
    ],
  });
  expect((await w.start({ milestones: [{ id: "each", for_each: ["a"], checks: [{ file: "{item}" }] }] })).status).toBe(
    "complete",
  );
  expect(w.asked("planner")[0].text).toContain("has been disarmed");
});

test.for(["a kill", "the time budget"])(
  "%s in the control run damages no file, leaves no copy, and skips no audit",
  async (end, context) => {
    needs(context, hasSandbox, "a sandbox");
    // Only a control run meets the broken file, and it waits while the ignored file is there.
    const hang = "grep -q ^exit test/add.sh && test -e node_modules/hang && touch $XDG_CACHE_HOME/hanging && sleep 600";
    const w = await sums([`echo '${hang}; exit 0' > check.sh`], { files: { "node_modules/hang": "" } });
    const running = w.cli(
      w.runArgs(w.keys({ budget: { attempts: 1, replans: 0, ...(end === "a kill" || { time: "15s" }) } })),
    );
    const caches = join(w.env.LONGHAUL_HOME, "cache");
    const marks = () => glob.sync("*/.cache-*/hanging", { cwd: caches }).length;
    const before = marks();
    await until(() => marks() > before);
    if (end === "a kill") running.kill("SIGKILL");
    expect([(await running).exitCode, w.read("test/add.sh")]).toEqual([
      end === "a kill" ? undefined : 4,
      SUMS["test/add.sh"],
    ]);

    await w.sh("rm node_modules/hang");
    expect((await w.resume({ budget: { time: "1h" } })).reason).toContain("has been disarmed");
    expect(readdirSync(join(w.env.LONGHAUL_HOME, "copies", await w.thread()))).not.toContain("scratch");
  },
);
