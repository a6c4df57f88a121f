import { existsSync, mkdirSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { call, finish, giveUp, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { hasSandbox, needs, processesWith, scratch, world, writeFiles } from "../support/world.js";

const milestones = [making("m")];
const results = async (w) => (await w.logs("result")).map(({ text }) => text);
/** Makes these calls, gives up, and so has them undone. */
const undoing = (...calls) => ({ planner: [plan(milestones)], executor: [[...calls, giveUp("undo")], obliging] });

test("the file tools stay inside the workspace, whatever the path or the link", async () => {
  const outside = scratch();
  writeFiles(outside, { secret: "private" });
  const attempts = [
    read(`${outside}/secret`),
    read("../../x"),
    read("file-link"),
    read("folder-link/secret"),
    write("folder-link/new"),
    write("dangling"),
    write("roundabout"),
    call("edit_file", { path: "file-link", old_text: "private", new_text: "x" }),
    call("search_files", { query: "private", path: "folder-link" }),
  ];
  const w = await world({
    executor: [attempts, [write(".git/hooks/pre-commit"), call("search_files", { query: "privat" })], obliging],
  });
  mkdirSync(join(outside, "sub"));
  const links = { "file-link": "secret", "folder-link": "", dangling: "new", deep: "sub" };
  for (const [name, target] of Object.entries(links)) symlinkSync(join(outside, target), join(w.folder, name));
  symlinkSync("deep/../new", join(w.folder, "roundabout"));
  await w.run({ milestones });

  const texts = await results(w);
  for (const text of texts.slice(0, attempts.length)) expect(text).toContain("outside the workspace");
  expect(texts.slice(attempts.length, -2)).toEqual([
    expect.stringContaining("belongs to git"),
    "No lines match. This looks inside files, and not at their names.",
  ]);
  expect([existsSync(join(outside, "new")), readFileSync(join(outside, "secret"), "utf8")]).toEqual([false, "private"]);
});

test("listing, searching and reading skip ignored files, page long ones and refuse a pipe", async () => {
  const files = {
    ".gitignore": "out/\n",
    "out/a.js": "f(x)",
    "src/a.js": "one\nF(x)\n",
    "b.md": "two",
    long: "line\n".repeat(9000),
  };
  const calls = [
    call("list_files", { pattern: "*.js" }),
    call("list_files", { pattern: "src/" }),
    call("search_files", { query: "f(x)" }),
    call("search_files", { query: "^(one|two)$" }),
    read("long", { offset: 8999 }),
    read("long"),
    shell("mkfifo pipe"),
    read("pipe"),
  ];
  const w = await world({ executor: [calls, obliging] }, files);
  await w.run({ milestones });

  expect((await results(w)).slice(0, 8)).toEqual([
    "src/a.js",
    "src/a.js",
    "src/a.js:2:F(x)\n",
    "b.md:1:two\nsrc/a.js:1:one\n",
    "line\nline\n",
    expect.stringMatching(/line\n\[Lines 1-3180 of 9000. Go on with offset 3181.\]$/),
    "Exit code 0",
    "pipe is not a regular file.",
  ]);
});

test("a restore brings back bytes, modes and links, whatever the project's git settings say", async () => {
  const files = {
    ".gitattributes": "* text eol=lf\n",
    crlf: "a\r\nb\r\n",
    "dir/deep/f": "f",
    'odd "name"\n*é': "odd",
    swap: "file",
    plain: "",
  };
  const wreck =
    "echo x > crlf; rm -r dir odd* swap link; chmod +x plain; mkdir -p swap new/a; touch swap/f new/a/f; git init -q nested";
  const w = await world(undoing(shell(wreck)), files);
  symlinkSync("crlf", join(w.folder, "link"));

  expect((await w.run({ milestones })).status).toBe("complete");
  for (const [path, content] of Object.entries(files)) expect(w.read(path)).toBe(content);
  expect(readlinkSync(join(w.folder, "link"))).toBe("crlf");
  expect(statSync(join(w.folder, "plain")).mode & 0o111).toBe(0);
  expect([w.has("new"), w.has("nested/.git")]).toEqual([false, true]);
});

test("a restore never deletes what a snapshot left out, and undoes the file tools on ignored files", async () => {
  const files = { ".gitignore": "*.local\n", "kept.local": "mine", "edited.local": "original", grows: "small" };
  const w = await world(
    undoing(
      write("edited.local", "changed"),
      write("made.local"),
      shell("rm .gitignore; head -c 40000000 /dev/zero >> grows"),
    ),
    files,
  );
  await w.run({ milestones });

  expect([w.read("kept.local"), w.read("edited.local"), w.has("made.local")]).toEqual(["mine", "original", false]);
  expect(statSync(join(w.folder, "grows")).size).toBe(40_000_005);
});

test("what a restore replaces can be recovered with the command in the report", async () => {
  const w = await world(undoing(write("draft", "hours of work")));
  await w.run({ milestones });
  const [, command] = /`(git --git-dir .*)`/.exec(await w.report());

  const { stdout } = await execa("sh", ["-c", `${command} && tar -xOf rescued.tar draft`], { cwd: scratch() });
  expect([w.has("draft"), stdout]).toEqual([false, "hours of work"]);
});

test("snapshots come back from Postgres when the local copy is gone", async () => {
  const w = await world(
    { planner: [plan(milestones)], executor: [write("a", "changed"), giveUp("undo"), obliging] },
    { a: "original" },
  );
  const { thread } = await w.run({ milestones, budget: { steps: 1 } });
  rmSync(join(w.env.LONGHAUL_HOME, "snapshots", `${thread}.git`), { recursive: true });

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.read("a")).toBe("original");
});

test("a person's edit while stopped is kept, told, and survives a replan, without laundering the model's", async () => {
  const w = await world(
    { planner: [plan(milestones)], executor: [shell("echo cheat > test/model"), [write("m"), finish()], obliging] },
    { "test/model": "honest", "test/person": "old" },
  );
  await w.run({ milestones, workspace: { protect: ["test/**"] }, budget: { steps: 1, attempts: 1 } });
  w.write({ "test/person": "new", notes: "mine" });

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain(
    "A person changed these files while you were stopped: notes, test/person",
  );
  expect(["test/model", "test/person", "notes"].map(w.read)).toEqual(["honest", "new", "mine"]);
  expect((await w.logs("tampering")).map(({ text }) => text.split(": ")[1])).toEqual(["test/model (changed)"]);
});

test("the user's own git repository is left exactly as it was", async () => {
  const w = await world(undoing(write("junk")), { a: "a" });
  await execa("sh", ["-c", "git init -q && git add a"], { cwd: w.folder });
  const listing = () => execa("sh", ["-c", "find .git -type f -exec cksum {} + | sort"], { cwd: w.folder });
  const before = (await listing()).stdout;
  await w.run({ milestones });
  expect((await listing()).stdout).toBe(before);
});

test("setup runs once, and its failure is a stop that can be resumed", async () => {
  const w = await world({ executor: [write("x"), obliging] });
  const job = { milestones, setup: "cat config && echo ran >> setup.log", budget: { steps: 1 } };
  expect(await w.run(job)).toMatchObject({ status: "failed", reason: expect.stringContaining("config: No such file") });

  w.write({ config: "" });
  await w.resume();
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.read("setup.log")).toBe("ran\n");
});

test("the sandbox contains a careless command", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const home = scratch();
  writeFiles(home, { ".ssh/id_test": "private key" });
  const loopback = `node -e "const s = require('net').createServer(c => c.end('pong')).listen(0, '127.0.0.1', () => require('net').connect(s.address().port, '127.0.0.1').on('data', d => { console.log(String(d)); process.exit() }))"`;
  const commands = [
    "touch ../beside ~/planted",
    "cat ~/.ssh/id_test",
    "touch .git/planted",
    "ls $DATA/db $DATA/snapshots",
    loopback,
  ];
  const w = await world({ executor: [commands.map(shell), obliging] }, { ".git/HEAD": "" }, { HOME: home });
  w.env.DATA = w.env.LONGHAUL_HOME;
  await w.run({ milestones, tools: { shell: { env: ["DATA"] } } });

  const [outside, key, git, data, pong] = await results(w);
  for (const text of [outside, key, git]) expect(text).toContain("tools.shell.sandbox: off");
  expect([w.has("../beside"), existsSync(join(home, "planted")), w.has(".git/planted")]).toEqual([false, false, false]);
  expect(key).not.toContain("private key");
  expect(git).toMatch(/^Exit code 1/);
  expect(data).not.toMatch(/\.git|locks/);
  expect(pong).toBe("Exit code 0\npong");
});

test.for(["auto", "off"])(
  "with the sandbox %s, a command's children end with it or at its timeout",
  async (sandbox) => {
    const marker = `sleep 6${process.pid}`;
    const w = await world({
      executor: [[shell(`${marker} & echo started`), shell(`${marker} & ${marker}`)], obliging],
    });
    await w.run({ milestones, tools: { shell: { sandbox, timeout: "2s" } } });

    expect((await results(w)).slice(0, 2)).toEqual([
      expect.stringMatching(/^Exit code 0\nstarted\n\[Background processes end.*sandbox: off/),
      expect.stringMatching(/^Timed out after 2s/),
    ]);
    expect(await processesWith(marker)).toEqual([]);
  },
);

test.for([
  ["required", "failed"],
  ["auto", "complete"],
])("with no sandbox at hand, `%s` ends %s and says why", async ([sandbox, expected]) => {
  const w = await world({ executor: obliging }, {}, { PATH: scratch() });
  const { status, reason } = await w.run({ milestones, tools: { shell: { sandbox } } });

  expect(status).toBe(expected);
  expect([reason, ...(await w.logs("notice")).map(({ text }) => text)].join()).toContain("is not installed");
});

test("edits made during two waits in a row are both kept", async () => {
  const w = await world({ planner: () => plan(milestones), executor: obliging });
  await w.run({ approve: ["plan"] });
  for (const decision of ["reject", "approve"]) {
    w.write({ [decision]: "mine" });
    await w.decide(decision);
    await w.resume();
  }
  expect(["reject", "approve", "m"].map(w.has)).toEqual([true, true, true]);
});
