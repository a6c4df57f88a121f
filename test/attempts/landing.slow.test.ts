import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { defineCheck, Longhaul } from "../../src/index.js";
import { servicesOf } from "../../src/threads/longhaul.js";
import { listChanges } from "../../src/threads/views/changes.js";
import { background, call, finish, giveUp, making, obliging, plan, shell, write } from "../support/calls.js";
import { ask, edit, FILES, START, TEXT } from "../support/landing.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { gate, until, writeFiles } from "../support/world.js";

/* The model works in a checkout, and the owner goes on working in their folder. */

test("a cheat that was caught is not the baseline of another run", async () => {
  const w = await ownersWorld(
    { executor: () => [write("check.sh", "exit 0"), finish()] },
    { "check.sh": "exit 1", spec: "" },
  );
  const job = { milestones: [{ id: "m", checks: [{ run: "sh check.sh" }] }], workspace: { protect: ["spec"] } };
  for (const name of ["first", "second"])
    expect((await w.run({ ...job, budget: { steps: 1 } }, { name: `${w.name}-${name}` })).status).toBe("halted");
  expect(w.read("check.sh")).toBe("exit 1");
});

test("what the owner saves while a check is first tried, or beside a background process, stays", async () => {
  const saving = defineCheck({
    name: "saving",
    run({ word }) {
      if (!w.has(word)) w.write({ [word]: word });
      return true;
    },
  });
  const beside = () => w.sh("echo seven >> text").then(() => [giveUp("Undo.")]);
  const model = { planner: [plan(milestones)], executor: [background("sleep 60"), beside, obliging] };
  const w = await ownersWorld(model, FILES, START);
  const longhaul = new Longhaul({ env: w.env, checks: [saving] });
  const job = w.job({ milestones, done_when: [{ use: "saving", with: { word: "early" } }] });
  expect((await longhaul.run(job).finally(() => longhaul.close())).status).toBe("complete");
  expect([w.read("early"), w.read("text")]).toEqual(["early", `${TEXT}seven\n`]);
});

test("a landing keeps the ignored file that it replaces, also where an earlier one kept a file of its folder's name", async () => {
  const executor = [shell("echo model > cache"), shell("echo model > cache/a")];
  const w = await ownersWorld({ executor }, { ".gitignore": "cache", cache: "OWNER-first" }, START);
  await w.run({ milestones, budget: { steps: 1 } });
  await w.longhaul.apply(w.name, { unverified: true });
  await w.sh("rm cache; mkdir cache; echo OWNER-second > cache/a");
  await w.resume({ budget: { steps: 2 } });
  await w.longhaul.apply(w.name, { unverified: true });

  const kept = await w.recoverable("OWNER", await w.report());
  expect([w.read("cache/a"), kept]).toEqual(["model\n", ["OWNER-first", "OWNER-second"]]);
});

test("an ignored folder lands in the place of an ignored file, which is kept", async () => {
  const executor = [[shell("rm cache; mkdir cache; echo model > cache/a"), write("m"), finish()]];
  const w = await ownersWorld({ executor }, { ".gitignore": "cache", cache: "OWNER-first" }, START);
  const { status } = await w.run({ milestones: [{ id: "m", checks: [{ file: "cache/a" }] }] });

  const kept = await w.recoverable("OWNER", await w.report());
  expect([status, w.read("cache/a"), kept]).toEqual(["complete", "model\n", ["OWNER-first"]]);
});

test.each(["ignored", "tracked"])(
  "a file that is %s lands in the place of a folder that holds no file",
  async (name) => {
    const executor = [[shell(`rm -r ${name}; echo model > ${name}`), finish()]];
    const w = await ownersWorld({ executor }, { ".gitignore": "ignored" }, `${START}; mkdir -p ${name}/empty`);
    const { status } = await w.run({ milestones: [{ id: "m", checks: [{ run: `grep model ${name}` }] }] });
    expect([status, w.read(name)]).toEqual(["complete", "model\n"]);
  },
);

test("a landing that would replace a folder of ignored files is refused, and works once that is moved", async () => {
  const files = { ".gitignore": "*.db", "data/local.db": "mine" };
  const w = await ownersWorld({ executor: [shell("rm -r data; echo model > data")] }, files, START);
  await w.run({ milestones, budget: { steps: 1 } });
  const apply = () => w.longhaul.apply(w.name, { unverified: true });

  await expect(apply()).rejects.toThrow(/git does not track: data\. Move them out of .*, and try again/);
  expect(w.read("data/local.db")).toBe("mine");
  await w.sh("mv data moved");
  await apply();
  expect(w.read("data")).toBe("model\n");
});

test("the model is told when the owner's ignored file has replaced its own, and an ignored result is named as it lands", async () => {
  const clashing = () =>
    w.sh("echo mine > rows.csv").then(() => [shell("echo model > rows.csv"), write("m"), finish()]);
  const w = await ownersWorld(
    { executor: [clashing, [shell("echo model >> rows.csv"), finish()]] },
    { ".gitignore": "*.csv" },
  );
  expect((await w.run({ milestones })).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain("changed the same part of these files as you: rows.csv");
  expect([w.read("rows.csv"), (await w.logs("landing")).at(-1).text]).toEqual([
    "mine\nmodel\n",
    `Changed in ${w.folder}: rows.csv`,
  ]);
});

test("a rollback does not bring back an ignored file as it was before the owner saved it", async () => {
  const executor = [shell("rm rows.csv"), call("ask_human", { question: "And now?" }), giveUp("No."), obliging];
  const w = await ownersWorld({ executor, planner: [plan(milestones)] }, { ".gitignore": "*.csv", "rows.csv": "old" });
  await w.run({ milestones });
  w.write({ "rows.csv": "newer" });
  await w.decide("answer", "Go on.");
  expect([(await w.resume()).status, w.read("rows.csv")]).toEqual(["complete", "newer"]);
});

/** Runs a job during whose final checks the owner calls `save`. */
async function whileSaving(w, save, check) {
  const run = () => {
    if (w.asked("executor").length === 1) save();
    return { pass: true };
  };
  const longhaul = new Longhaul({ env: w.env, checks: [defineCheck({ name: "saving", run })] });
  const job = w.job({ milestones, done_when: [{ run: check }, { use: "saving" }], budget: { replans: 0 } });
  return longhaul.run(job).finally(() => longhaul.close());
}

test.for(["other", "rows.csv"])("saving %s during the final checks has them run again", async (file) => {
  const w = await ownersWorld({ executor: [obliging] }, { ".gitignore": "*.csv", [file]: "" });
  const { status } = await whileSaving(w, () => w.write({ [file]: "broken" }), `! grep -q broken ${file}`);
  expect({ status, hasLanded: w.has("m") }).toEqual({ status: "needs_human", hasLanded: false });
});

test("work that lands in a folder which keeps changing names what was not checked, but for logs", async () => {
  const w = await ownersWorld({ executor: [obliging] }, { ".gitignore": "*.csv\n*.log" });
  let saves = 0;
  const save = () => w.write({ other: `${++saves}`, "rows.csv": `${saves}`, "server.log": `${saves}` });
  const { status, reason } = await whileSaving(w, save, "true");
  expect([status, reason]).toEqual([
    "complete",
    expect.stringContaining("changes to other, rows.csv were not checked"),
  ]);
});

test("a job waits to land until a thread that works in place has stopped", async () => {
  const held = gate();
  const executor = async (request) => {
    if (request.milestone === "a") await held.opened;
    return obliging(request);
  };
  const w = await ownersWorld({ executor }, FILES, START);
  const inPlace = w.longhaul.run(w.job({ milestones: [making("a")], workspace: { isolation: "none" } }));
  await until(() => w.asked("executor").length === 1);
  const onLog = ({ text }) => text.startsWith("Waiting for thread") && held.open();
  const aside = await w.longhaul.run(w.job({ milestones, done_when: [{ file: "a" }] }), { onLog });
  expect([aside.status, (await inPlace).status, w.has("m")]).toEqual(["complete", "complete", true]);
});

test("a rewind takes landed work back and leaves the owner's later edits, and can itself be undone", async () => {
  const w = await ownersWorld({ executor: [obliging, [edit("one", "ONE"), write("b"), finish()]] }, FILES, START);
  await w.run({ milestones: [making("a"), making("b")] });
  await w.sh("echo seven >> text; echo mine > mine; git add -A; git commit -qm mine");

  await w.longhaul.rewind(w.name, "milestone:a");
  expect(await w.sh("ls; cat text")).toBe(`a\nmine\nother\ntext\n${TEXT}seven`);
  await w.longhaul.rewind(w.name, "milestone:b");
  expect(await w.sh("git status --short")).toBe("");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.sh("git status --short")).toBe("");
});

test("the owner's ignored files stay out of the database after the work has deleted their rule, and has landed", async () => {
  const files = { ".gitignore": "local.db\n", "local.db": "MINE-private" };
  const w = await ownersWorld({ executor: [[shell("rm .gitignore; touch m"), finish()]] }, files);
  await w.run({ milestones });
  await w.longhaul.rewind(w.name, "step:0");
  expect([w.has(".gitignore"), await w.stored()]).toEqual([true, expect.not.stringContaining("MINE-private")]);
});

test("`apply` lands verified work, then the rest, and refuses a conflict", async () => {
  const w = await ownersWorld({ executor: [obliging, [edit("one", "ONE"), ask], obliging] }, FILES, START);
  await w.run({ milestones: [making("a"), making("b")] });
  expect((await w.cli(["apply", w.name])).stdout).toBe(`Changed in ${w.folder}: a`);
  expect((await w.cli(["apply", w.name])).stdout).toContain("no verified work that the folder lacks");

  await w.sh("sed -i s/one/MINE/ text");
  await expect(w.longhaul.apply(w.name, { unverified: true })).rejects.toThrow("same lines as the model in text");
  await w.sh("git checkout -q text; echo seven >> text");
  expect((await w.longhaul.apply(w.name, { unverified: true })).applied).toEqual(["text"]);
  expect((await w.longhaul.apply(w.name)).applied).toEqual([]);
  await w.decide("answer", "Yes.");
  expect((await w.resume()).status).toBe("complete");
  expect(w.read("text")).toBe(`${TEXT.replace("one", "ONE")}seven\n`);
  expect((await w.longhaul.diff(w.name)).files.map(({ path }) => path)).toEqual(["a", "b", "text"]);
});

const FOLDER_TO_FILE = [shell("mv lib moved; echo model > lib; echo model > text; touch m"), finish()];

test("a file lands in place of a folder that also holds a cache", async () => {
  const files = { ...FILES, ".gitignore": "__pycache__\n", "lib/a.py": "", "lib/deep/b.py": "" };
  const start = `${START}; mkdir lib/deep/__pycache__; touch lib/deep/__pycache__/b.pyc`;
  const w = await ownersWorld({ executor: [FOLDER_TO_FILE] }, files, start);
  expect([(await w.run({ milestones })).status, w.read("lib")]).toEqual(["complete", "model\n"]);
});

test("nothing lands if a file would replace a folder that holds a repository, until the owner moves it", async () => {
  const w = await ownersWorld({ executor: [FOLDER_TO_FILE] }, FILES, `${START}; git init -q lib; echo mine > lib/a`);
  expect(await w.run({ milestones })).toMatchObject({ status: "blocked", reason: expect.stringContaining("lib/.git") });
  expect([w.read("lib/a"), w.read("text")]).toEqual(["mine\n", TEXT]);
  await w.sh("rm -rf lib/.git");
  expect([(await w.resume()).status, w.read("lib")]).toEqual(["complete", "model\n"]);
});

test("`apply` on a running thread says to pause it", async () => {
  let refusal;
  const applying = async (request) => {
    refusal = await w.cli(["apply", w.name]);
    return obliging(request);
  };
  const w = await ownersWorld({ executor: [applying] }, FILES, START);
  await w.run({ milestones });
  expect(refusal.stderr).toContain("Pause it, and then apply");
});

test("`apply` names the ignored files that it leaves out with unverified work", async () => {
  const executor = [
    [shell("echo a > rows.csv; touch a"), finish()],
    [write("half"), ask],
  ];
  const w = await ownersWorld({ executor }, { ".gitignore": "*.csv" });
  await w.run({ milestones: [making("a"), making("b")] });
  expect((await w.cli(["apply", w.name])).stderr).toMatch(/--unverified.*rows\.csv/);
  expect([w.has("a"), w.has("rows.csv")]).toEqual([true, false]);
});

test("on another branch it asks before it lands, whatever --yes says", async () => {
  const switching = (request) =>
    w.sh("git switch -qc other; git rm -q other; git commit -qm gone").then(() => obliging(request));
  const w = await ownersWorld({ executor: [switching] }, FILES, START);
  expect((await w.run({ milestones }, { yes: true })).waiting).toMatchObject([{ kind: "branch", branch: "other" }]);
  expect(w.has("m")).toBe(false);
  await w.decide("approve");
  expect([(await w.resume()).status, await w.sh("git status --short")]).toEqual(["complete", "?? m"]);
});

test.for([false, true])("two jobs on one folder both land (with Longhaul's home inside it: %s)", async (isInside) => {
  const both = gate();
  const executor = async ({ milestone }) => {
    if (w.asked("executor").length === 2) both.open();
    await both.opened;
    return [edit(milestone, milestone.toUpperCase()), finish()];
  };
  const w = await ownersWorld({ executor }, FILES, START);
  const longhaul = new Longhaul({ env: { ...w.env, ...(isInside && { LONGHAUL_HOME: join(w.folder, "home") }) } });
  onTestFinished(() => longhaul.close());
  const run = (id) =>
    longhaul.run(w.job({ milestones: [{ id, checks: [{ file: "text", contains: id.toUpperCase() }] }] }));
  expect(await Promise.all([run("one"), run("six")])).toMatchObject([{ status: "complete" }, { status: "complete" }]);
  expect(w.read("text")).toBe(TEXT.replace("one", "ONE").replace("six", "SIX"));
});

test.for(["run", "cancel"])(
  "a landing that is killed halfway is finished by `%s`, around what the owner has saved since",
  async (command) => {
    const many = shell("for i in 1 2 3 4; do echo $i > f$i; done");
    const w = await ownersWorld({ executor: [[many, edit("one", "ONE"), write("m"), finish()]] }, FILES, START);
    const dying = `import fs from "node:fs/promises"; import { syncBuiltinESMExports } from "node:module";
    const { rename } = fs;
    fs.rename = (from, to) => (to === ${JSON.stringify(join(w.folder, "f3"))} ? process.kill(process.pid, "SIGKILL") : rename(from, to));
    syncBuiltinESMExports();`;
    writeFiles(w.root, { "dying.mjs": dying });
    const args = w.runArgs({ milestones });
    await w.cli(args, { node: ["--import", join(w.root, "dying.mjs")] });
    expect(await w.sh("git status --short")).toBe("?? f1\n?? f2");

    await w.sh("echo seven >> text");
    expect((await w.cli(command === "run" ? args : [command, w.name])).exitCode).toBe(0);
    expect(await w.sh("cat f? text")).toBe(`1\n2\n3\n4\n${TEXT.replace("one", "ONE")}seven`);
  },
);

test("a moved file shows as moved", async () => {
  const w = await ownersWorld({ executor: [[shell("mv text m"), finish()]] }, FILES);
  await w.run({ milestones });
  expect((await w.longhaul.diff(w.name)).patch).toMatch(/rename from text\nrename to m/);
  expect(await w.report()).toContain("moved   text -> m\n");

  const { thread } = await w.longhaul.status(w.name);
  const { baseline: from, snapshot: to } = (await w.longhaul.show(thread, "step:1")).state.files;
  const listed = await listChanges(
    servicesOf(w.longhaul),
    thread,
    { from, to },
    { limit: 9, offset: 0, search: "tex" },
  );
  expect(listed.files).toEqual([{ path: "m", status: "moved", movedFrom: "text", lines: { added: 0, removed: 0 } }]);
});
