import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, giveUp, plan, shell, write } from "../support/calls.js";
import { CHECKED, shop } from "../support/forge/shop.js";
import { needs, writeFiles } from "../support/world.js";

const planner = () => plan([{ id: "fix", checks: [{ run: "grep -q ONE src/price" }] }]);
const RUN = ["run", "--goal", "Shout the first price", ...CHECKED, "--yes"];
const shout = shell("sed -i s/one/ONE/ src/price");

test("a pull request holds the model's change and none of the owner's, follows the template, and is made once", async () => {
  const summary = "Done, @owner. Fixes #9 ![x](https://example.com/x) [skip ci]";
  const template = "## Summary\n\n## How was it tested?\n\n## Checklist\n- [ ] Docs\n";
  const w = await shop(
    { planner, executor: () => [shout, call("finish_milestone", { summary })] },
    { ".github/PULL_REQUEST_TEMPLATE.md": template },
  );
  await w.sh("sed -i s/seven/private/ src/price; echo private > notes; echo private > ignored");

  const { thread, pull_request } = await w.json([...RUN, "--pr"]);
  expect([(await w.json([...RUN, "--pr"])).thread, (await w.json(["pr", thread])).url]).toEqual([thread, pull_request]);

  expect(w.hub.pulls).toMatchObject([{ title: "Shout the first price", draft: false, base: { ref: "main" } }]);
  const [{ body, head }] = w.hub.pulls;
  expect(w.hub.git("reflog", head.ref).split("\n")).toHaveLength(1);
  expect(w.hub.git("diff", "--unified=0", "main", head.ref).match(/^[+-]\w.*/gm)).toEqual(["-one", "+ONE"]);
  expect(body).toMatch(
    /## Summary.*own words.*tested\?\s+\| Check.*\| the model \| failed \| passed.*- \[ \] Docs.*audit found.*## Cost/s,
  );
  expect(body).not.toContain("uncommitted");
  expect(body + w.hub.git("log", head.ref, "--format=%B")).not.toMatch(/@owner|#9|\]\(http|\[skip ci/);
  expect(body).toContain((await w.json(["report", thread, "--pr"])).report);
  expect(w.asked("executor")).toHaveLength(1);
});

test("unfinished work is a draft, and what a person pushed to it is kept when the work is finished", async () => {
  const w = await shop({ planner, executor: [shell("echo half > src/half"), [shout, finish()]] });
  const { thread } = await w.json([...RUN, "--budget", "steps=1"], 4);
  const { branch, draft } = await w.json(["pr", thread]);
  expect([draft, w.hub.pulls[0].body]).toEqual([true, expect.stringContaining("This is unfinished")]);

  await w.inClone(branch, "echo theirs > src/theirs && git add -A && git commit -qm Theirs && git push -q");
  await w.json(["resume", thread, "--budget", "steps=9"]);
  await w.json(["pr", thread]);
  expect(await w.inClone(branch, "cat src/half src/theirs; head -1 src/price")).toBe("half\ntheirs\nONE");
  expect(w.hub.pulls).toMatchObject([{ body: expect.not.stringContaining("unfinished") }]);

  w.hub.pulls[0].body += "\nA person's words.";
  await w.json(["pr", thread]);
  expect(w.hub.pulls[0].body).toContain("A person's words.");
});

test("work from `continue` is added only if the earlier checks still pass, and the earlier thread cannot take it back", async () => {
  const plans = ["src/price", "src/two", "src/three"].map((file) =>
    plan([{ id: "m", checks: [{ run: `grep -q ONE ${file}` }] }]),
  );
  const executor = [shout, write("src/two", "ONE"), write("src/three", "ONE broken")].map((step) => [step, finish()]);
  const w = await shop({ planner: plans, executor });
  const first = await w.json([...RUN, "--pr"]);
  const second = await w.json(["continue", first.thread, "Add two"]);
  const { branch, pushed } = await w.json(["pr", second.thread]);
  expect([pushed, w.hub.pulls[0].body]).toEqual([true, expect.stringMatching(/test\/run.sh.*earlier work.*passed/)]);

  expect((await w.cli(["pr", first.thread])).stderr).toContain("holds the later work");
  const third = await w.json(["continue", second.thread, "Add three"]);
  expect((await w.cli(["pr", third.thread])).stderr).toContain(
    "A check of the earlier work fails: run `sh test/run.sh`",
  );
  expect(w.hub.git("diff", "--name-only", "main", branch)).toBe("src/price\nsrc/two");
});

test("nothing of the owner's that origin lacks is published", async () => {
  const w = await shop({ planner, executor: () => [shell("sed -i s/mine/ONE/ src/price"), finish()] });
  await w.sh("git commit -q --allow-empty -m Private");
  expect(await w.cli([...RUN, "--pr"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("git push origin main"),
  });
  expect(w.model.requests).toEqual([]);

  await w.sh("git reset -q HEAD~ && sed -i s/one/mine/ src/price");
  expect((await w.json([...RUN, "--pr"], 3)).reason).toContain("your uncommitted changes to src/price");
  expect(w.hub.git("branch")).toBe("* main");
});

test("work that passes only with the owner's uncommitted file is a draft, and the command says why", async () => {
  const w = await shop({ planner, executor: () => [shout, finish()] }, { "test/run.sh": "test -f src/helper\n" });
  await w.sh("echo mine > src/helper");
  const why = /passes only with files that are not pushed: src\/helper.*sh test\/run.sh/;
  expect((await w.json([...RUN, "--pr"], 3)).reason).toMatch(why);
  expect(w.hub.pulls).toMatchObject([{ draft: true, body: expect.stringMatching(why) }]);
  expect(w.hub.pulls[0].body).not.toContain("The final checks pass");
});

test("so is work in a sub-folder that passes only with their change beside it", async () => {
  const planner = () => plan([{ id: "fix", checks: [{ run: "grep -q ONE price" }] }]);
  const w = await shop({ planner, executor: () => [shell("sed -i s/one/ONE/ price"), finish()] });
  await w.sh("echo mine > helper");
  const flags = ["--check", "test -f ../helper", "--yes", "--pr"];
  const { reason } = await w.json(["run", "--goal", "Shout the first price", ...flags], 3, {
    cwd: join(w.folder, "src"),
  });
  expect([reason, w.hub.pulls[0].draft]).toEqual([expect.stringContaining("not pushed: helper."), true]);
});

test.for([
  ["a protected test that is not committed", "echo true > test/new.sh", "sh test/new.sh", []],
  [
    "packages that only `setup` installs",
    "echo mine > notes",
    "test -d node_modules",
    ["--setup", "mkdir node_modules"],
  ],
])("%s makes no draft, and the description says what was not shown", async ([, change, check, flags]) => {
  const w = await shop({ planner, executor: () => [shout, finish()] }, { ".gitignore": "node_modules\n" });
  await w.sh(change);
  await w.json([...RUN, "--check", check, ...flags, "--pr"]);
  expect(w.hub.pulls).toMatchObject([{ draft: false, body: expect.stringContaining("That it passes by itself") }]);
});

test("a file that `setup` makes is not taken for one of the owner's", async () => {
  const w = await shop({ planner, executor: () => [shout, finish()] });
  await w.json([...RUN, "--setup", "touch made", "--check", "test -f made", "--pr"]);
  expect(w.hub.pulls).toMatchObject([{ draft: false }]);
});

test("work that rests on a file that git ignores goes back to the model before it is pushed", async () => {
  const executor = [shell("echo ONE > ignored"), shout].map((step) => [step, finish()]);
  const planner = () => plan([{ id: "fix", checks: [{ run: "grep -qs ONE ignored src/price" }] }]);
  const w = await shop({ planner, executor });
  await w.json([...RUN, "--check", "grep -qs ONE ignored src/price", "--pr"]);
  expect(w.asked("executor")[1].latest).toContain("cannot carry files that git ignores");
  expect(await w.inClone(w.hub.pulls[0].head.ref, "head -1 src/price")).toBe("ONE");
});

test("a change to a workflow is pushed only by the owner's own command", async () => {
  const w = await shop({ planner, executor: () => [shout, write(".github/workflows/ci.yml", "on: push\n"), finish()] });
  const { thread, reason } = await w.json([...RUN, "--pr"], 3);
  expect([reason, w.hub.git("branch")]).toEqual([expect.stringContaining(".github/workflows/ci.yml"), "* main"]);
  expect((await w.json(["pr", thread])).state).toBe("open");
  await w.json([...RUN, "--pr"]);
});

test("GitHub's refusals name their cause, and its rate limit is waited out", async () => {
  const w = await shop({ planner, executor: () => [shout, finish()] });
  const refused = async (env) =>
    (({ exitCode, stderr, stdout }) => `${exitCode} ${stderr}${stdout}`)(await w.cli([...RUN, "--pr"], { env }));
  expect(await refused({ GH_TOKEN: "expired-token" })).toMatch(/^5 .*wrong, or has expired/s);
  w.hub.permissions.push = false;
  expect(await refused()).toMatch(/^5 .*may not push/s);
  expect(w.model.requests).toEqual([]);

  w.hub.permissions.push = true;
  const refusals = [
    {
      status: 403,
      message: "Resource not accessible",
      headers: { "x-accepted-github-permissions": "pull_requests=write" },
    },
    { status: 403, message: "You have exceeded a secondary rate limit", headers: { "retry-after": "1" } },
  ];
  w.hub.intercept = (route, when) => (route.startsWith("POST") && when === "before" ? refusals.shift() : undefined);
  expect(await refused()).toMatch(/^5 .*too few rights. It needs pull_requests=write/s);
  expect(await refused()).toMatch(/^0 .*rate limit is reached/s);
  expect([w.hub.pulls.length, w.asked("executor").length]).toEqual([1, 1]);
});

test("`deliver: each` gives every item a branch from the same commit, and one that fails holds up no other", async () => {
  const executor = ({ text }) => {
    const item = /^Current milestone: .*Add (\w+)/m.exec(text)[1];
    return item === "b" ? giveUp() : [write(`src/${item}`, item), finish()];
  };
  const w = await shop({ executor });
  const milestones = [
    {
      id: "add",
      title: "Add {item}",
      for_each: ["a", "b", "c"],
      deliver: "each",
      parallel: 2,
      checks: [{ file: "src/{item}" }],
    },
  ];
  const job = w.job({ milestones, budget: { replans: 0 } });
  writeFiles(w.root, { "job.json": JSON.stringify(job) });
  await w.sh("echo private > notes; echo private >> src/price");

  const { tasks } = await w.json(["run", join(w.root, "job.json")], 3);
  expect(tasks.map(({ task, status }) => `${task} ${status}`)).toEqual(["a complete", "b needs_human", "c complete"]);
  for (const { task, thread } of [tasks[0], tasks[2]])
    expect(await w.sh(`git diff --name-only main ${thread.branch}`)).toBe(`src/${task}`);
  expect(await w.sh(`cd ${tasks[1].thread.checkout}; ls; tail -1 src/price`)).toBe("src\ntest\nseven");
  expect(await w.sh("git status --porcelain")).toBe(" M src/price\n?? notes");

  const calls = w.model.requests.length;
  expect((await w.longhaul.runEach(job)).map(({ thread }) => thread.thread)).toEqual(
    tasks.map(({ thread }) => thread.thread),
  );
  expect(w.model.requests).toHaveLength(calls);
  await expect(w.longhaul.run(job)).rejects.toThrow("runEach");
});

test("a file that git-lfs stores is pushed with its contents", async (context) => {
  const w = await shop({ planner, executor: () => [shout, write("src/a.bin", "large"), finish()] });
  needs(context, await w.sh("command -v git-lfs || true"), "git-lfs");
  await w.sh(`git remote set-url origin file://$(git remote get-url origin); git lfs install --skip-repo; git lfs track '*.bin'
    git add -A; git commit -qm Track; git push -q origin main`);
  await w.json([...RUN, "--pr"]);
  const { ref } = w.hub.pulls[0].head;
  expect(w.hub.git("show", `${ref}:src/a.bin`)).toContain("git-lfs");
  expect(await w.sh(`cat $(find ${w.hub.git("rev-parse", "--absolute-git-dir")}/lfs/objects -type f)`)).toBe("large");
});
