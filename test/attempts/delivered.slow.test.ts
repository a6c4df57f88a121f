import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { copiesOf } from "../../src/checkout/location.js";
import { call, finish, giveUp, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { each, itemOf } from "../support/items.js";
import { milestones, ownersWorld, undoing } from "../support/owner.js";
import { addSubmodule, linesWith, rescue, rescueCommandsIn } from "../support/repositories.js";
import { hasSandbox, needs, scratch, until } from "../support/world.js";

/* A pass holds on what is delivered, with the files that git ignores and those that are too large for a snapshot. */

const START = "git init -q && git add -A && git commit -qm start";
const FILES = { ".gitignore": "results\nlib\ndist\ndata\nnode_modules\n.venv\n", source: "broken" };
const checking = (run) => [{ id: "m", checks: [{ run }] }];

test("ignored and large results land, and the owner's versions of them are kept", async () => {
  const work = shell("echo new > results/sum; echo more > results/more; truncate -s 34M large");
  const w = await ownersWorld({ executor: [[work, finish()]] }, { ...FILES, "results/sum": "MINE-sum" }, START);
  expect((await w.run({ milestones: checking("test -f large -a -f results/more") })).status).toBe("complete");
  expect(await w.sh("cat results/*; wc -c < large")).toBe(`more\nnew\n${34 * 2 ** 20}`);
  expect(await w.recoverable("MINE", await w.report())).toEqual(["MINE-sum"]);
  expect((await w.cli(["verify", w.name])).exitCode).toBe(0);
});

test("deleting a large file lands, and the file is kept, unless the attempt is given up", async () => {
  const executor = [shell("rm spared"), giveUp("No."), [shell("rm large"), write("m"), finish()]];
  const make = `echo MINE-large > large; truncate -s 33M large spared`;
  const w = await ownersWorld({ executor, planner: [plan(milestones)] }, FILES, make);
  expect((await w.run({ milestones })).status).toBe("complete");
  expect([w.has("large"), w.has("spared")]).toEqual([false, true]);
  expect(await w.report()).toContain("deleted ignored or large files of yours: large");
});

test("a verified result outlasts the rollback of a later milestone that deleted it", async () => {
  const executor = [
    [shell("mkdir results; echo a > results/a; touch a"), finish()],
    shell("rm -r results"),
    giveUp("No."),
    obliging,
  ];
  const w = await ownersWorld({ executor, planner: [plan([making("b")])] }, FILES, START);
  expect((await w.run({ milestones: [making("a"), making("b")] })).status).toBe("complete");
  expect(w.read("results/a")).toBe("a\n");
});

test("what a failed attempt wrote in an ignored file does not land", async () => {
  const w = await ownersWorld(undoing(shell("echo junk > data/rows; chmod 777 data/key; git init -q")), {
    ...FILES,
    "data/rows": "MINE",
    "data/key": "",
  });
  expect((await w.run({ milestones, done_when: [{ run: "! test -e .git/HEAD" }] })).status).toBe("complete");
  expect([w.read("data/rows"), await w.report()]).toEqual(["MINE", expect.not.stringContaining("The work replaced")]);
  expect(await w.sh("find data -type f -perm -u+x")).toBe("");
});

test("a change to only the mode of an ignored or a trusted file lands", async () => {
  const files = { ...FILES, "data/run": "", "dist/run": "" };
  const w = await ownersWorld({ executor: [[shell("chmod +x data/run dist/run"), finish()]] }, files, START);
  await w.run({ milestones: checking("test -x data/run -a -x dist/run"), workspace: { trust: ["dist/**"] } });
  expect(await w.sh("find data dist -type f -perm -u+x")).toBe("data/run\ndist/run");
});

test.for([".", "vendor", "data/clone"])("a repository that the model makes in %s is no pass", async (folder) => {
  const making = shell(`mkdir -p ${folder}; git init -q ${folder}; touch ${folder}/file`);
  const w = await ownersWorld({ executor: [[making, finish()], giveUp("No.")] }, FILES);
  const job = { milestones: checking(`test -f ${folder}/.git/HEAD`), budget: { replans: 0 } };
  expect((await w.run(job)).status).toBe("needs_human");
  expect(w.asked("executor")[1].latest).toContain(`were removed before the checks ran: ${join(folder, ".git")}`);
});

test("a repository that `setup` makes stays for the final checks", async () => {
  const w = await ownersWorld({ executor: [obliging] }, FILES);
  const job = { milestones, setup: "git init -q data/clone", done_when: [{ run: "test -f data/clone/.git/HEAD" }] };
  expect((await w.run(job)).status).toBe("complete");
});

test("the model is told that an ignored file which it deleted has come back", async () => {
  const w = await ownersWorld(
    { executor: [[shell("rm data/old"), finish()], giveUp("No.")] },
    { ...FILES, "data/old": "" },
  );
  await w.run({ milestones: checking("test ! -e data/old"), budget: { replans: 0 } });
  expect(w.asked("executor")[1].latest).toContain("were put back before the checks ran: data/old");
  expect((await w.logs("notice")).at(-1).text).toContain("data/old");
});

test("a command that was cut off after it wrote to an ignored file is not simply run again", async () => {
  const slow = shell("echo 2 >> results/rows; sleep 30");
  const executor = [shell("mkdir results; echo 1 > results/rows"), slow, obliging];
  const w = await ownersWorld({ executor }, FILES, START);
  const running = w.cli(w.runArgs({ milestones }));
  await until(() => w.asked("executor").length === 2);
  const rows = join((await w.longhaul.status(w.name)).checkout, "results/rows");
  await until(() => readFileSync(rows, "utf8") === "1\n2\n");
  running.kill("SIGKILL");
  await running;
  expect([(await w.resume()).status, w.read("results/rows")]).toEqual(["complete", "1\n2\n"]);
  expect(w.asked("executor")[2].latest).toMatch(/was interrupted.*results\/rows/s);
});

test("the ignored results of parallel items land", async () => {
  const executor = (request) => [shell(`mkdir -p results; echo done > results/${itemOf(request)}`), finish()];
  const w = await ownersWorld({ executor }, { ...FILES, "results/earlier": "" }, START);
  const items = each(3, { parallel: 3, checks: [{ file: "results/{item}" }] });
  expect((await w.run({ milestones: [items] })).status).toBe("complete");
  expect([await w.sh("ls results"), w.asked("executor").length]).toEqual(["1\n2\n3\nearlier", 3]);
});

test.for(["dist/app", "node_modules/package/index"])("a fix that is only in %s is no pass", async (path) => {
  const files = { ...FILES, [path]: "broken" };
  const w = await ownersWorld(
    {
      executor: [
        [write(path, "fixed"), finish()],
        [write("source", "fixed"), finish()],
      ],
    },
    files,
    START,
  );
  expect((await w.run({ milestones: checking(`grep -q fixed source ${path}`) })).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain(`made anew before the checks ran: ${path.split("/")[0]}`);
  expect([w.read(path), w.read("source")]).toEqual(["broken", "fixed"]);
});

test.for([1, 400])("a hidden check finds nothing of an earlier one in %i files of packages", async (count, context) => {
  needs(context, hasSandbox, "bubblewrap");
  const looking = (more) => ({ run: `cat node_modules/0; ls node_modules | wc -l; ${more}` });
  const checks = [looking("echo patched > node_modules/0; touch node_modules/new"), looking(": last")];
  const packages = Object.fromEntries(Array.from({ length: count }, (_, at) => [`node_modules/${at}`, "plain "]));
  const w = await ownersWorld({ executor: obliging }, { ...FILES, held: "", ...packages });
  await w.run({ milestones: [{ id: "m", checks }], workspace: { hide: ["held"] } });
  expect((await w.logs("check_passed")).at(-1).detail).toBe(`plain ${count}`);
});

test("build output that the owner trusts counts, and lands", async () => {
  const w = await ownersWorld(
    { executor: [[shell("echo fixed > dist/app"), finish()]] },
    { ...FILES, "dist/app": "" },
    START,
  );
  const job = { milestones: checking("grep -q fixed dist/app"), workspace: { trust: ["dist/**"] } };
  expect([(await w.run(job)).status, w.read("dist/app")]).toEqual(["complete", "fixed\n"]);
});

test("after a change to a manifest, the last line says how to install", async () => {
  const w = await ownersWorld({ executor: [[write("package.json", "{}"), write("m"), finish()]] }, FILES);
  expect((await w.run({ milestones })).reason).toMatch(
    /changed package.json, so install the packages again: npm install$/,
  );
});

test("a 20 GB folder of data is not copied, and can be read and not changed", async (context) => {
  needs(context, hasSandbox, "bubblewrap");
  const tries = [shell("cat data/head; echo x > data/head"), write("data/head"), read("data/head")];
  const executor = [...tries, call("ask_human", { question: "Go on?" }), obliging];
  const w = await ownersWorld({ executor }, { ...FILES, "data/head": "MINE" }, `truncate -s 20G data/rows; ${START}`);
  const { checkout } = await w.run({ milestones, done_when: [{ run: "test -s data/rows" }] });
  expect(existsSync(join(checkout, "data/rows"))).toBe(false);
  expect(await w.results()).toEqual(
    [/MINE.*Read-only/s, /was not changed/, /MINE/].map((text) => expect.stringMatching(text)),
  );
  await w.decide("answer", "Yes.");
  expect([(await w.resume()).status, await w.sh("cat data/head; wc -c < data/rows")]).toEqual([
    "complete",
    `MINE${20 * 2 ** 30}`,
  ]);
});

test("a branch is no pass while it needs a file that git ignores, and that file is named", async () => {
  const ignored = [write("lib/ops", "fixed"), shell("echo fixed > lib/more"), finish()];
  const w = await ownersWorld(
    { executor: [ignored, [write("source", "fixed"), shell("truncate -s 34M large"), finish()]] },
    FILES,
    START,
  );
  const { status, branch } = await w.run({
    milestones: checking("grep -rq fixed lib source"),
    workspace: { isolation: "copy" },
  });
  expect(w.asked("executor")[1].latest).toMatch(/cannot carry files that git ignores.*lib\/ops, lib\/more/);
  expect([status, await w.sh(`git diff --name-only HEAD ${branch}`)]).toEqual(["complete", "large\nsource"]);
});

test("a branch that needs the owner's uncommitted file gets it only if they agree", async () => {
  const w = await ownersWorld({ executor: [obliging] }, FILES, `${START}; echo mine > helper; echo MINE > exam`);
  const job = { milestones: checking("test -f m -a -f helper"), workspace: { isolation: "copy", hide: ["exam"] } };
  const { status, waiting, branch } = await w.run(job, { yes: true });
  expect([status, waiting[0].text]).toEqual(["needs_human", expect.stringMatching(/changes to helper\b(?!.*exam)/s)]);
  const log = () => w.sh(`git log --format=%s --name-only HEAD..${branch}`);
  expect(await log()).not.toContain("helper");
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await log()).toBe("Changes that were in the folder before the job\n\nhelper\nm: m\n\nm");
});

test("so does a branch that needs their uncommitted change in a submodule", async () => {
  const start = `${START}; ${addSubmodule(scratch(), "sub", { file: "old" })}; echo mine > sub/file`;
  const w = await ownersWorld({ executor: [obliging] }, FILES, start);
  const milestones = checking("test -f m && grep -q mine sub/file");
  const { status, waiting, branch } = await w.run({ milestones, workspace: { isolation: "copy" } });
  expect([status, waiting[0].text]).toEqual(["needs_human", expect.stringContaining("changes to sub/file to the")]);
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "complete", reason: expect.stringMatching(/Push.*submodule.*sub/) });
  expect(await w.sh(`git -C sub show $(git rev-parse ${branch}:sub):file`)).toBe("mine");
});

test("so does a branch that needs a change which `git status` does not show", async () => {
  const start = `${START}; git update-index --skip-worktree source; echo mine > source`;
  const w = await ownersWorld({ executor: [obliging] }, FILES, start);
  const job = { milestones: checking("test -f m && grep -q mine source"), workspace: { isolation: "copy" } };
  expect((await w.run(job)).waiting).toMatchObject([{ text: expect.stringContaining("changes to source") }]);
});

test("a branch that needs a repository which it cannot hold is delivered only if the owner agrees", async () => {
  const w = await ownersWorld({ executor: [obliging] }, FILES, `${START}; git init -q nested; touch nested/file`);
  const { waiting } = await w.run({
    milestones: checking("test -f m -a -f nested/file"),
    workspace: { isolation: "copy" },
  });
  expect(waiting).toMatchObject([{ text: expect.stringMatching(/^Deliver the branch without nested\?/) }]);
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "complete", reason: expect.stringContaining("lacks nested") });
});

test("what `setup` makes is not taken for an uncommitted change", async () => {
  const w = await ownersWorld({ executor: [obliging] }, FILES, `${START}; touch notes`);
  const job = { setup: "touch made", milestones: checking("test -f m -a -f made"), workspace: { isolation: "copy" } };
  expect((await w.run(job)).status).toBe("complete");
});

/** A job in `app`, beside the owner's other packages. */
async function inSubFolder(change, check, workspace = {}) {
  const files = {
    "app/a": "",
    "app/exam": "",
    "shared/b": "old",
    "shared/c": "",
    "old/deep/d": "",
    ".gitignore": "*.gen",
  };
  const w = await ownersWorld({ executor: [obliging] }, files, `${START}; ${change}`);
  const job = {
    milestones: checking(`test -f m && (cd .. && ${check})`),
    workspace: { path: join(w.folder, "app"), isolation: "copy", ...workspace },
  };
  return { w, result: await w.run(job) };
}

test.for([
  ["an edit", () => "echo mine > shared/b", "grep mine shared/b", "shared/b", { hide: ["exam"] }],
  ["a new file", () => "touch new", "test -e new", "new"],
  ["a deleted folder", () => "rm -r old", "! test -e old/deep/d", "old/deep/d"],
  [
    "a submodule",
    () => `${addSubmodule(scratch(), "sub", { file: "old" })}; echo mine > sub/file`,
    "grep mine sub/file",
    "sub/file",
  ],
  [
    "a crowded folder",
    () => "seq -f shared/%g.gen 400 | xargs touch; echo mine > shared/b",
    "grep mine shared/b",
    "shared/b",
  ],
])(
  "a branch of a sub-folder does not pass on the owner's change beside it: %s",
  async ([, change, check, path, workspace]) => {
    const { w, result } = await inSubFolder(change(), check, workspace);
    expect(result.waiting).toMatchObject([{ text: expect.stringContaining(`without your changes to ${path}?`) }]);
    await w.decide("approve");
    expect(await w.resume()).toMatchObject({ status: "complete", reason: expect.stringContaining(`lacks ${path}`) });
  },
);

test("changes beside a sub-folder that its branch does not need ask nothing, and hide nothing else", async () => {
  const change = `ln -s b shared/link; git add .; git commit -qm link; echo mine >> shared/b; rm -r old; touch new shared/x.gen
    mkdir -p node_modules/p`;
  const check = "grep old shared/link && ls shared/c shared/x.gen node_modules/p && git log -1";
  const { w, result } = await inSubFolder(`${change}; touch node_modules/p/index.js`, check);
  expect(result.status).toBe("complete");
  expect(result.reason).not.toContain("lacks");
  expect(await w.sh("git status --porcelain")).toBe(" D old/deep/d\n M shared/b\n?? new\n?? node_modules/");
});

test("a branch has the work's `chmod +x` even if the repository ignores modes", async () => {
  const executor = [[shell("touch new; chmod +x new source"), finish()]];
  const w = await ownersWorld({ executor }, FILES, `${START}; git config core.fileMode false`);
  const { branch } = await w.run({
    milestones: checking("test -x new -a -x source"),
    workspace: { isolation: "copy" },
  });
  expect(await w.sh(`git ls-tree --format='%(objectmode)' ${branch} new source`)).toBe("100755\n100755");
});

test("a branch never passes on an empty folder", async () => {
  const executor = [shell("mkdir -p uploads/new"), shell("mkdir -p uploads/new; touch uploads/new/.keep")];
  const w = await ownersWorld({ executor: executor.map((step) => [step, finish()]) }, FILES, START);
  const { branch } = await w.run({ milestones: checking("test -d uploads/new"), workspace: { isolation: "copy" } });
  expect(w.asked("executor")[1].latest).toMatch(/empty folders.*uploads/);
  expect(await w.sh(`git diff --name-only HEAD ${branch}`)).toBe("uploads/new/.keep");
});

test("a folder stops being build output once the work narrows the rule that ignored it", async () => {
  const making = "mkdir -p src/dist; touch src/dist/index.js";
  const executor = [making, `sed -i s,^dist,/dist, .gitignore; ${making}`].map((line) => [shell(line), finish()]);
  const w = await ownersWorld({ executor }, FILES, START);
  expect((await w.run({ milestones: checking("test -f src/dist/index.js") })).status).toBe("complete");
  expect(w.has("src/dist/index.js")).toBe(true);
});

test("the log names an ignored file that the owner saves during the work", async () => {
  const saving = (request) => w.sh("echo new > data/rows").then(() => obliging(request));
  const w = await ownersWorld({ executor: [saving] }, { ...FILES, "data/rows": "old" }, START);
  await w.run({ milestones });
  expect(JSON.stringify(await w.longhaul.logs(w.name))).toContain("Took in your changes: data/rows");
});

test("a branch never passes on a change in a nested repository, which it cannot carry", async () => {
  const inNested = shell("echo fixed > nested/file; echo fixed > nested/new; rm nested/gone");
  const executor = [inNested, write("source", "fixed")].map((step) => [step, finish()]);
  const start = `${START}; git init -q nested; echo old > nested/file; touch nested/gone`;
  const w = await ownersWorld({ executor }, FILES, start);
  const milestones = checking("grep -rq fixed nested source");
  const { status, branch, workspace } = await w.run({ milestones, workspace: { isolation: "copy" } });
  expect([status, await w.sh(`git diff --name-only HEAD ${branch}`)]).toEqual(["complete", "source"]);
  expect(w.asked("executor")[1].latest).toMatch(/nested repository.*nested\/file, nested\/gone, nested\/new/);
  expect(await w.sh(`cd ${workspace}/nested; ls; cat file`)).toBe("file\ngone\nold");
});

test("the recovery command works when all that a branch cannot carry is a deletion", async () => {
  const start = `${START}; git init -q nested; touch nested/gone`;
  const w = await ownersWorld({ executor: [[shell("rm nested/gone; touch m"), finish()]] }, FILES, start);
  await w.run({ milestones, workspace: { isolation: "copy" } });
  const commands = rescueCommandsIn(await w.report()).filter((command) => command.startsWith("tar"));
  expect([commands.length, existsSync(await rescue(commands, scratch()))]).toEqual([1, true]);
});

test("each change that a branch cannot carry is kept, and overwrites no earlier one", async () => {
  const made = ["mkdir lib; echo WORK-1 > lib/a", "rm -rf lib; echo WORK-2 > lib", "echo WORK-3 > lib", "touch m"];
  const w = await ownersWorld({ executor: made.map((command) => [shell(command), finish()]) }, FILES, START);
  const { status } = await w.run({ milestones, workspace: { isolation: "copy" }, budget: { attempts: 4 } });
  expect([status, await w.recoverable("WORK", await w.report())]).toEqual(["complete", ["WORK-1", "WORK-2", "WORK-3"]]);
});

test("a finished branch rewinds wholly after the work deleted an ignored file, which the owner still has", async () => {
  const executor = [[shell("rm data/rows; touch m"), finish()]];
  const w = await ownersWorld({ executor }, { ...FILES, "data/rows": "mine" }, START);
  const { workspace } = await w.run({ milestones, workspace: { isolation: "copy" } });
  await w.longhaul.rewind(w.name, "step:0");
  expect(existsSync(join(workspace, "m"))).toBe(false);
  expect(JSON.stringify(await w.longhaul.logs(w.name))).not.toMatch(/no copy/i);
});

test("a finished branch's checkout keeps no copy of ignored files, and can still be verified and resumed", async () => {
  const w = await ownersWorld({ executor: [obliging, obliging] }, { ...FILES, "data/rows": "MINE-rows" }, START);
  const job = { milestones, done_when: [{ run: "grep -q MINE data/rows" }], workspace: { isolation: "copy" } };
  const { thread, workspace } = await w.run(job);
  expect(await linesWith("MINE", workspace, copiesOf(w.env.LONGHAUL_HOME, thread))).toEqual([]);
  expect((await w.longhaul.verify(w.name)).pass).toBe(true);
  await w.longhaul.rewind(w.name, "step:0");
  expect((await w.resume()).status).toBe("complete");
});

test("a test report that git ignores is not named as work that the branch lacks", async () => {
  const run = `mkdir -p lib; echo '<testsuite><testcase name="t"/></testsuite>' > lib/junit.xml; grep -q fixed source`;
  const executor = [[write("source", "fixed"), shell(run), write("lib/ops", "fixed"), finish()]];
  const w = await ownersWorld({ executor }, FILES, START);
  const milestones = [{ id: "m", checks: [{ run, junit: "lib/junit.xml" }] }];
  expect(await w.run({ milestones, workspace: { isolation: "copy" } })).toMatchObject({ status: "complete" });
  expect(await w.report()).toMatch(/without the changes to these: lib\/ops$/m);
});

test.for(["auto", "off"])(
  "a branch is checked with the owner's .venv, on its own sources, with the sandbox %s",
  async (sandbox) => {
    const install =
      'python3 -m venv --without-pip .venv; echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/app.pth"';
    const executor = [
      [write("src/app.py", "ok = False"), finish()],
      [write("src/app.py", "ok = True # again"), finish()],
    ];
    const w = await ownersWorld({ executor }, { ...FILES, "src/app.py": "ok = True" }, `${install}; ${START}`);
    const checks = checking(".venv/bin/python -c 'import app; assert app.ok'");
    const job = { milestones: checks, workspace: { isolation: "copy" }, tools: { shell: { sandbox } } };
    expect(await w.run(job)).toMatchObject({ status: "complete", steps: 2 });
    expect((await w.longhaul.verify(w.name)).pass).toBe(true);
  },
);

test("--branch is refused outside a repository", async () => {
  const w = await ownersWorld({}, FILES);
  await expect(w.run({ workspace: { isolation: "copy" } })).rejects.toThrow("a branch takes a git repository");
});

test("what `commit` prints does switch to its branch", async () => {
  const w = await ownersWorld({ executor: [[write("source", "fixed"), write("m"), finish()]] }, FILES, START);
  await w.run({ milestones });
  const { stdout } = await w.cli(["commit", w.name, "--branch", "fix"]);
  expect(await w.sh(`${stdout.split("\n").at(-1)}; git status --short --branch`)).toBe("## fix");
});
