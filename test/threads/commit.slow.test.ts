import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { each, itemOf } from "../support/items.js";
import { ownersWorld } from "../support/owner.js";
import { world } from "../support/world.js";

const START = "git init -q -b main; git add -A; git commit -qm start";
const ask = call("ask_human", { question: "May I?" });
const log = async (w, branch) =>
  (await w.sh(`git log --reverse --format='* %s' --name-status main..${branch} | grep .`)).split("\n");
const OWNERS_STATE =
  "git status --porcelain; git symbolic-ref HEAD; git rev-parse HEAD; git ls-files --stage; git stash list";

test("each milestone is a commit, apart from what the owner changed before and meanwhile, and their checkout stays", async () => {
  const executor = [
    [
      shell("echo model >> shared; echo model >> draft; rm old"),
      write(".env"),
      write("a"),
      finish("Made a.\nNot tried."),
    ],
    [write("abandoned"), write("b"), finish()],
    ask,
    obliging,
  ];
  const files = {
    shared: "one\n",
    old: "",
    gone: "",
    other: "1\n",
    "crlf.txt": "a\r\n",
    ".gitignore": ".env\n",
    ".gitattributes": "*.txt text\n",
  };
  const mess =
    "echo owner >> shared; git add shared; rm gone; echo private > notes; echo owner > draft; echo t > new.test";
  const w = await ownersWorld({ executor }, files, `${START} 2> /dev/null; ${mess}`);
  await w.run({ milestones: [making("a"), making("b")], workspace: { protect: ["*.test"] } });
  await w.longhaul.rewind(w.name, "milestone:a");
  await w.resume();
  w.write({ other: "2\n" });
  await w.decide("answer", "Yes.");
  await w.resume();
  await w.longhaul.prune(w.name, { keep: 1 });

  const before = await w.sh(OWNERS_STATE);
  const made = await w.longhaul.commit(w.name, { branch: "work" });
  expect(await log(w, "work")).toEqual([
    ...["* Changes that were in the folder before the job", "A\tdraft", "D\tgone", "A\tnew.test", "M\tshared"],
    ...["* Make a", "A\ta", "M\tdraft", "D\told", "M\tshared"],
    ...["* Changes that were made in the folder meanwhile", "M\tother"],
    ...["* Make b", "A\tb"],
  ]);
  expect(await w.sh("git show work~2 -- shared")).toMatch(
    /> Made a.\n {4}> Not tried.*- file `a`.*\n owner\n\+model$/s,
  );
  expect([made.left_out, await w.sh(OWNERS_STATE)]).toEqual([["notes"], before]);
  expect(await w.longhaul.commit(w.name, { branch: "work" })).toEqual(made);

  for (const [branch, message] of [
    ["main", "holds other work"],
    ["a b", "not a name"],
    ["--help", "not a name"],
  ])
    await expect(w.longhaul.commit(w.name, { branch })).rejects.toThrow(message);
  expect(await w.sh(OWNERS_STATE)).toBe(before);
});

test("a copy of a subfolder, its follow-up and the items of that make one branch", async () => {
  const w = await ownersWorld({ executor: obliging }, { "app/kept": "", outside: "" }, START);
  const first = await w.run({
    milestones: [making("a")],
    workspace: { path: join(w.folder, "app"), isolation: "copy" },
  });
  await w.longhaul.commit(w.name, { branch: "work" });
  const milestones = [{ id: "m", title: "Make {item}", for_each: 2, checks: [{ file: "m.{item}" }] }];
  const { thread, branch } = await w.longhaul.continue(w.name, { goal: "More.", milestones });
  await w.longhaul.commit(thread, { branch: "work" });
  expect(await log(w, "work")).toEqual(["* Make a", "A\tapp/a", "* Make 1", "A\tapp/m.1", "* Make 2", "A\tapp/m.2"]);
  expect(await w.sh(`git diff --stat work ${branch}; git merge-base --is-ancestor ${first.branch} ${branch}`)).toBe("");
  expect((await w.longhaul.commit(thread)).branch).toBe(`${branch}-pr`);
});

test("work that is not verified says so, a fork has its parent's milestones, and no work makes no branch", async () => {
  const w = await ownersWorld({ executor: [ask, obliging, [write("half"), ask], obliging] }, { kept: "" }, START);
  await w.run({ milestones: [making("a"), making("b")] });
  await expect(w.longhaul.commit(w.name)).rejects.toThrow("no branch was made");
  await w.decide("answer", "Yes.");
  await w.resume();
  const { branch } = await w.longhaul.commit(w.name);
  expect(await log(w, branch)).toEqual(["* Make a", "A\ta", "* Unverified: Make b", "A\thalf"]);

  const { thread } = await w.longhaul.fork(w.name, "milestone:a");
  await w.longhaul.resume(thread);
  expect(await log(w, (await w.longhaul.commit(thread)).branch)).toEqual(["* Make a", "A\ta", "* Make b", "A\tb"]);

  const plain = await world({ executor: obliging });
  await plain.run({ milestones: [making("m")] });
  await expect(plain.longhaul.commit(plain.name)).rejects.toThrow("is in no git repository");
});

test("each merge of parallel items is a commit that names them, also while the rest are unfinished", async () => {
  const executor = (request) =>
    itemOf(request) === "e"
      ? ask
      : [
          ...itemOf(request)
            .split("; Do ")
            .map((item) => write(`out/${item}`)),
          finish(),
        ];
  const w = await ownersWorld({ executor }, { kept: "" }, START);
  await w.run({ milestones: [each(["a", "b", "c", "d", "e"], { parallel: 2, batch: 2 })] });
  await w.longhaul.commit(w.name, { branch: "work" });
  expect((await log(w, "work")).sort()).toEqual([
    "* Do a; Do b",
    "* Do c; Do d",
    ...["a", "b", "c", "d"].map((item) => `A\tout/${item}`),
  ]);
});
