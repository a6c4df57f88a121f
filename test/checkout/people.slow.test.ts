import { expect, test } from "vitest";
import { finish, giveUp, obliging, plan, shell, write } from "../support/calls.js";
import { milestones, ownersWorldInPlace } from "../support/owner.js";
import { database, hasSandbox, needs, until, writeFiles } from "../support/world.js";

/* In place, the folder is the thread's during a call. What a restore then takes from a person can be recovered. */

const START = "git init -q && git add -A && git commit -qm start";
const FILES = { ".gitignore": "go\n", log: "" };
/** Writes a line, and then waits until the ignored file `go` is there. */
const HANGING = shell("echo call >> log; until test -e go; do sleep 0.05; done");

async function inMidCall(executor = [HANGING, obliging], files = FILES) {
  const w = await ownersWorldInPlace({ executor }, files, START);
  const running = w.cli(w.runArgs({ milestones }));
  await until(() => w.read("log") === "call\n");
  return { ...w, running };
}

async function crashed(executor, files) {
  const w = await inMidCall(executor, files);
  w.running.kill("SIGKILL");
  await w.running;
  w.write({ go: "" });
  return w;
}

test("after a crash and a change of branch it touches nothing until the owner has switched back", async () => {
  const w = await crashed();
  await w.sh("git checkout -qb other");
  expect(await w.resume()).toMatchObject({ status: "blocked", reason: expect.stringContaining("Switch back to main") });
  expect(w.read("log")).toBe("call\n");
  await w.sh("git checkout -q main");
  expect((await w.resume()).status).toBe("complete");
});

test("what the owner writes after a crash goes back with the call, and can be recovered", async () => {
  const w = await crashed();
  w.write({ notes: "MINE-later" });
  await w.resume({ budget: { steps: 1 } });
  expect((await w.logs("restore"))[0].text).toBe("Undid an interrupted step: log, notes");
  expect(await w.recoverable("MINE", await w.report())).toEqual(["MINE-later"]);
});

test("an ignored file that a crashed call removed, and a person has written anew, can be had in both versions", async () => {
  const removing = shell(`test -e go || rm data/key; ${HANGING.args.command}`);
  const w = await crashed([removing, obliging], { ...FILES, ".gitignore": "go\ndata\n", "data/key": "MINE-earlier" });
  w.write({ "data/key": "MINE-later" });
  await w.resume({ budget: { steps: 1 } });
  expect([w.read("data/key"), await w.recoverable("MINE", await w.report())]).toEqual(["MINE-later", ["MINE-earlier"]]);
});

test.for(["none", "merge"])(
  "with isolation %s, an edit to .gitignore that a stop asked for is kept",
  async (isolation) => {
    const bulky =
      "mkdir -p bulky; touch bulky/CACHEDIR.TAG; for i in $(seq 70); do truncate -s 31M bulky/$i; done; echo call >> log";
    const w = await ownersWorldInPlace({ executor: [shell(bulky), obliging] }, FILES);
    expect(await w.run({ milestones, workspace: { isolation } })).toMatchObject({
      status: "failed",
      reason: expect.stringContaining(".gitignore"),
    });

    await w.sh("echo bulky >> .gitignore");
    expect((await w.resume()).status).toBe("complete");
    expect(w.read(".gitignore")).toBe("go\nbulky\n");
    expect(w.read("log")).not.toBe("call\ncall\n");
  },
);

test("what a person writes while the model thinks outlasts the rollback of the milestone", async () => {
  const meanwhile = (files, reply) => () => {
    w.write(files);
    return reply;
  };
  const executor = [
    write("junk"),
    meanwhile({ first: "mine" }, shell("echo model > log")),
    meanwhile({ last: "mine" }, giveUp("undo")),
    obliging,
  ];
  const w = await ownersWorldInPlace({ planner: [plan(milestones)], executor }, FILES);

  expect((await w.run({ milestones })).status).toBe("complete");
  expect([w.read("first"), w.read("last"), w.read("log"), w.has("junk")]).toEqual(["mine", "mine", "", false]);
  expect(w.asked("executor")[2].latest).toContain("changed these files just now: first");
});

test.for([
  ["auto", "mine"],
  ["off", "old"],
])(
  "with the sandbox %s, a protected file that is edited while the model thinks ends as %s",
  async ([sandbox, text], context) => {
    needs(context, hasSandbox || sandbox === "off", "a sandbox");
    const edit = (request) => {
      w.write({ "test/a": "mine" });
      return obliging(request);
    };
    const w = await ownersWorldInPlace({ executor: [edit, finish()] }, { "test/a": "old" });
    await w.run({ milestones, workspace: { protect: ["test"] }, tools: { shell: { sandbox } } });
    expect(w.read("test/a")).toBe(text);
  },
);

test("a program that never stops writing holds up no call", async () => {
  const w = await ownersWorldInPlace({ executor: [shell("true"), [write("m"), finish()]] }, FILES);
  const writer = setInterval(() => w.write({ busy: String(performance.now()) }), 2);
  expect((await w.run({ milestones }).finally(() => clearInterval(writer))).status).toBe("complete");
});

test("a snapshot is taken again if git is cut off as it reads a file", async () => {
  const w = await ownersWorldInPlace({ executor: [[write("m"), finish()]] }, FILES);
  const git = await w.sh("command -v git");
  // What git does when a file that it has mapped is cut short.
  const crash = `if [ -e "$GIT_WORK_TREE/m" ] && mkdir ${w.root}/once 2> /dev/null; then touch "$GIT_INDEX_FILE.lock"; kill -BUS $$; fi`;
  writeFiles(w.root, { "bin/git": `#!/bin/sh\ncase "$*" in *update-index*--add*) ${crash};; esac\nexec ${git} "$@"` });
  await w.sh("chmod +x ../bin/git");
  const { exitCode } = await w.cli(w.runArgs({ milestones }), { env: { PATH: `${w.root}/bin:${w.env.PATH}` } });
  expect([exitCode, w.has("../once")]).toEqual([0, true]);
});

test("cancel says first what it will undo, and rm that it holds the last copy", async () => {
  const w = await inMidCall();
  w.write({ notes: "MINE-meanwhile" });

  expect((await w.cli(["cancel", w.name])).stderr).toMatch(/^This cuts off a call, .*: log, notes\n/);
  expect([(await w.running).exitCode, w.has("notes")]).toEqual([6, false]);
  expect(await w.recoverable("MINE", await w.report())).toEqual(["MINE-meanwhile"]);
  expect((await w.cli(["rm", w.name])).stderr).toMatch(/^This deletes the last copy of .*: log, notes$/);
});

test("a run that was frozen past its lease wakes to touch nothing in a folder that another thread has had", async () => {
  const w = await inMidCall([HANGING, [write("theirs"), write("m"), finish()]]);
  w.running.kill("SIGSTOP");
  await database().query("update longhaul.threads set lease_expires_at = now() where name = $1", [w.name]);
  expect((await w.longhaul.run(w.job({ milestones }), { again: true })).status).toBe("complete");
  w.write({ go: "" });
  const before = await w.sh("grep -r '' --exclude-dir=.git . | sort");

  // The cancellation would make it roll back.
  await database().query("update longhaul.threads set hold = 'cancel' where name = $1", [w.name]);
  w.running.kill("SIGCONT");
  expect((await w.running).exitCode).toBe(7);
  expect(await w.sh("grep -r '' --exclude-dir=.git . | sort")).toBe(before);
});
