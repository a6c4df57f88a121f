import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, giveUp, making, obliging, plan, shell, write } from "../support/calls.js";
import { milestones, ownersWorldInPlace, undoing } from "../support/owner.js";

const FILES = { ".gitignore": ".env\n*.db*\nnode_modules\n", ".env": "SECRET-env\n", "data/local.db": "SECRET-db\n" };
const START = "git init -q && git add -A && git commit -qm start";
const UNSANDBOXED = { milestones, tools: { shell: { sandbox: "off" } } };
const edit = (path, old_text, new_text) => call("edit_file", { path, old_text, new_text });

test("what `git clean` and `rm -rf .git` took comes back at the rollback, and never reaches the database", async () => {
  const w = await ownersWorldInPlace(
    undoing(shell("git clean -qfdx; rm -rf sub/.git .git")),
    { ...FILES, "node_modules/a": "", "sub/a": "" },
    `chmod 600 .env; (cd sub; ${START}); git init -q; git add .gitignore; git commit -qm top`,
  );
  expect((await w.run(UNSANDBOXED)).status).toBe("complete");

  const after = await w.sh("cat .env data/local.db; stat -c %a .env; git log --format=%s; git -C sub log --format=%s");
  expect([after, w.has("node_modules")]).toEqual(["SECRET-env\nSECRET-db\n600\ntop\nstart", false]);
  expect(await w.report()).toMatch(/Put back from their backups: .*\.env/);
  expect(await w.stored()).not.toContain("SECRET");
});

test("a large or ignored file that was packed or renamed is there again after the rollback", async () => {
  const w = await ownersWorldInPlace(undoing(shell("gzip big; mv .env .env.bak")), FILES, "truncate -s 40M big");
  await w.run({ milestones });
  expect(await w.sh("ls -A; cat .env; stat -c %s big")).toBe(".env\n.gitignore\nbig\ndata\nm\nSECRET-env\n41943040");
});

test("a file too large for a copy is named at the start, and what may be left of it is not deleted", async () => {
  const w = await ownersWorldInPlace(
    undoing(shell("head -c 9 huge > huge.packed; rm huge")),
    {},
    "truncate -s 2G huge",
  );
  await w.run({ milestones });

  const [first] = await w.longhaul.logs(w.name);
  expect(first.text).toMatch(/^Too large to keep a copy of.*: huge$/);
  expect(w.has("huge.packed")).toBe(true);
  expect(await w.report()).toContain("were not deleted: huge.packed");
});

test("a file that grew past what a snapshot holds comes back as it was, and the large one can be had", async () => {
  const w = await ownersWorldInPlace(undoing(shell("echo GROWN-version >> grows; truncate -s 40M grows")), {
    grows: "small ",
  });
  await w.run({ milestones });
  expect([w.read("grows"), await w.recoverable("GROWN", await w.report())]).toEqual(["small ", ["GROWN-version"]]);
});

test("a rewind takes back a file tool's edit of an ignored file, as far as its point and no further", async () => {
  const w = await ownersWorldInPlace(
    { executor: [edit(".env", "env", "one"), edit(".env", "one", "two"), obliging] },
    FILES,
  );
  await w.run({ milestones });

  await w.longhaul.rewind(w.name, "step:1");
  expect(w.read(".env")).toBe("SECRET-one\n");
  await w.longhaul.rewind(w.name, "step:0");
  expect(w.read(".env")).toBe("SECRET-env\n");
  expect(await w.stored()).not.toContain("SECRET");
});

test.for([
  ["an ignored folder", "data/local.db", "rm -r data; echo model > data", "data"],
  ["a tracked folder", "src/a", "rm -r src; echo model > src", "src"],
  ["an ignored file", ".env", "rm .env; mkdir .env; echo model > .env/a", ".env/a"],
  ["a tracked file", "src/a", "rm src/a; mkdir src/a; echo model > src/a/b", "src/a/b"],
])("a rewind brings back %s whose place was taken, and what took it", async ([, owners, replace, models]) => {
  const ignoring = `${replace}; echo ${models} >> .gitignore`;
  const executor = [shell(ignoring), shell("true"), shell(`rm ${models}`), obliging];
  const w = await ownersWorldInPlace({ executor }, { ...FILES, "src/a": "SECRET-a\n" }, START);
  // Ignored files are copied when a run starts.
  await w.run({ milestones, budget: { steps: 1 } });
  await w.resume({ budget: { steps: 9 } });
  expect(await w.recoverable("model", await w.report())).toEqual(["model"]);

  await w.longhaul.rewind(w.name, "step:0");
  expect(w.read(owners)).toMatch(/^SECRET/);
});

test("a database that a command changed is reported and left, and a journal that it removed stays away", async () => {
  const w = await ownersWorldInPlace(undoing(shell("echo newer > data/local.db; rm data/local.db-wal")), {
    ...FILES,
    "data/local.db-wal": "",
  });
  await w.run({ milestones });

  expect([w.read("data/local.db"), w.has("data/local.db-wal")]).toEqual(["newer\n", false]);
  const report = await w.report();
  expect(report).toContain("Left as a command changed them, as they may be in use: data/local.db");
  expect(await w.recoverable("SECRET", report)).toEqual(["SECRET-db"]);
});

test("each version that a person gives an ignored file between calls can be had, until it looks like a live database", async () => {
  const rounds = [1, 2, 3, 4, 5, 6].map((round) => () => {
    w.write({ ".env": `SECRET-${round}\n` });
    return shell(`echo model ${round} > .env`);
  });
  const w = await ownersWorldInPlace({ executor: [...rounds, obliging] }, FILES);
  await w.run({ milestones });

  const versions = await w.recoverable("SECRET", await w.report());
  expect(versions.sort()).toEqual(["SECRET-1", "SECRET-2", "SECRET-3", "SECRET-4", "SECRET-5"]);
});

test("a rollback leaves a removal that an earlier milestone made, and ignored files that a person has changed since", async () => {
  const executor = [[shell("rm old.db"), write("a"), finish()], edit(".env", "env", "model"), giveUp("undo"), obliging];
  const w = await ownersWorldInPlace({ planner: [plan(milestones)], executor }, { ...FILES, "old.db": "" });
  await w.run({ milestones: [making("a"), making("m")], budget: { steps: 2 } });
  await w.sh("echo mine > .env; rm data/local.db");

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect([w.read(".env"), w.has("old.db"), w.has("data/local.db")]).toEqual(["mine\n", false, false]);
});

test("a rewind brings back the modes of files and folders, and a fork has them too", async () => {
  const wreck = "sed s/a/b/ edited > new; mv new edited; chmod 644 opened; chmod 600 plain; rm -r private";
  const w = await ownersWorldInPlace(
    { executor: [shell(wreck), obliging] },
    { edited: "a", opened: "", plain: "", "private/key": "" },
    "chmod 600 edited opened; chmod 400 private/key; chmod 700 private",
  );
  const modesIn = (folder) => w.sh(`cd ${folder}; stat -c '%a %n' edited opened plain private private/key`);
  const before = await modesIn(".");
  await w.run({ milestones });

  await w.longhaul.rewind(w.name, "step:0");
  expect(await modesIn(".")).toBe(before);
  expect(await modesIn((await w.longhaul.fork(w.name, "step:0")).workspace)).toBe(before);
  expect((await w.longhaul.diff(w.name, "step:0", "step:1")).patch).not.toContain("longhaul-snapshot");
});

test("prune clears the copies but a file's last, and rm names that one before it clears it too", async () => {
  const w = await ownersWorldInPlace({ executor: [shell("rm .env"), obliging] }, FILES);
  await w.run({ milestones });
  const copies = join(w.env.LONGHAUL_HOME, "copies", await w.thread());
  const held = () => w.sh(`grep -rh SECRET ${copies} | sort -u`);
  expect([await held(), statSync(copies).mode & 0o777]).toEqual(["SECRET-db\nSECRET-env", 0o700]);

  expect((await w.cli(["prune", w.name])).stderr).toMatch(/^Kept the last copy of 1 file.*\n {2}\.env: /);
  expect(await held()).toBe("SECRET-env");
  expect((await w.cli(["rm", w.name])).stderr).toMatch(/^This deletes the last copy of .*: \.env$/);
  expect(existsSync(copies)).toBe(false);
});
