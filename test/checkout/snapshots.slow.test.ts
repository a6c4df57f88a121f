import { readlinkSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, giveUp, obliging, plan, shell, write } from "../support/calls.js";
import { milestones, undoing } from "../support/owner.js";
import { inPlace, scratch, world } from "../support/world.js";

const worldInPlace = (...given) => world(...given).then(inPlace);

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
  const w = await worldInPlace(undoing(shell(wreck)), files);
  symlinkSync("crlf", join(w.folder, "link"));

  expect((await w.run({ milestones })).status).toBe("complete");
  for (const [path, content] of Object.entries(files)) expect(w.read(path)).toBe(content);
  expect(readlinkSync(join(w.folder, "link"))).toBe("crlf");
  expect(statSync(join(w.folder, "plain")).mode & 0o111).toBe(0);
  expect([w.has("new"), w.has("nested/.git")]).toEqual([false, true]);
});

test("a restore never deletes what a snapshot left out, and undoes the file tools on ignored files", async () => {
  const files = { ".gitignore": "*.local\n", "kept.local": "mine", "edited.local": "original" };
  const w = await worldInPlace(
    undoing(write("edited.local", "changed"), write("made.local"), shell("rm .gitignore")),
    files,
  );
  await w.run({ milestones });

  expect([w.read("kept.local"), w.read("edited.local"), w.has("made.local")]).toEqual(["mine", "original", false]);
});

test("what a restore replaces can be recovered with the command in the report", async () => {
  const w = await worldInPlace(undoing(write("draft", "hours of work")));
  await w.run({ milestones });
  const [, command] = /`(git --git-dir .*)`/.exec(await w.report());

  const { stdout } = await execa("sh", ["-c", `${command} && tar -xOf rescued.tar draft`], { cwd: scratch() });
  expect([w.has("draft"), stdout]).toEqual([false, "hours of work"]);
});

test("snapshots come back from Postgres when the local copy is gone", async () => {
  const w = await worldInPlace(
    { planner: [plan(milestones)], executor: [write("a", "changed"), giveUp("undo"), obliging] },
    { a: "original" },
  );
  const { thread } = await w.run({ milestones, budget: { steps: 1 } });
  rmSync(join(w.env.LONGHAUL_HOME, "snapshots", `${thread}.git`), { recursive: true });

  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.read("a")).toBe("original");
});

test("a person's edit while stopped is kept, told, and survives a replan, without laundering the model's", async () => {
  const w = await worldInPlace(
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
  const w = await worldInPlace(undoing(write("junk")), { a: "a" });
  await execa("sh", ["-c", "git init -q && git add a"], { cwd: w.folder });
  const listing = () => execa("sh", ["-c", "find .git -type f -exec cksum {} + | sort"], { cwd: w.folder });
  const before = (await listing()).stdout;
  await w.run({ milestones });
  expect((await listing()).stdout).toBe(before);
});

test("edits made during two waits in a row are both kept", async () => {
  const w = await worldInPlace({ planner: () => plan(milestones), executor: obliging });
  await w.run({ approve: ["plan"] });
  for (const decision of ["reject", "approve"]) {
    w.write({ [decision]: "mine" });
    await w.decide(decision);
    await w.resume();
  }
  expect(["reject", "approve", "m"].map(w.has)).toEqual([true, true, true]);
});
