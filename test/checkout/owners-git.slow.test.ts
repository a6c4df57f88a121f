import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import fc from "fast-check";
import { expect, test } from "vitest";
import { rebaseRules } from "../../src/checkout/repository/ignore-rules.js";
import { call, finish, obliging, shell, write } from "../support/calls.js";
import { milestones, ownersWorld, undoing } from "../support/owner.js";
import { addSubmodule } from "../support/repositories.js";
import { hasSandbox, needs, scratch, writeFiles } from "../support/world.js";

const START = "git init -q && git add -A && git commit -qm start";

test("the owner's git says what is ignored: the rules above, its own excludes and the global ones", async () => {
  const files = {
    ".gitignore": ".env\n/packages/*/local/\n",
    "packages/app/index.js": "code",
    "packages/app/.env": "SECRET-env",
    "packages/app/local/db": "SECRET-db",
    "packages/app/excluded": "SECRET-excluded",
    "packages/app/a.global": "SECRET-global",
  };
  const w = await ownersWorld(
    // Neither a new repository nor new rules in the workspace lift those from above.
    { executor: [shell("git init -q; echo '!*' > .gitignore"), call("list_files", {}), obliging] },
    files,
    `git init -q; echo excluded >> .git/info/exclude; echo '*.global' > ~/.config/git/ignore; ${START}`,
  );
  await w.run({ milestones, workspace: { path: join(w.folder, "packages/app") }, budget: { steps: 1 } });
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");

  expect((await w.results())[1]).toBe(".gitignore\nindex.js");
  expect(await w.stored()).toContain("code");
  expect(await w.stored()).not.toContain("SECRET");
});

test("a folder that a repository of dotfiles ignores whole is in no repository", async () => {
  const w = await ownersWorld(undoing(shell("rm a")), { "project/a": "mine" }, "git init -q; echo '*' > .gitignore");
  await w.run({ milestones, workspace: { path: join(w.folder, "project") } });
  expect([w.read("project/a"), await w.stored()]).toEqual(["mine", expect.stringContaining("mine")]);
});

test("rules that are rebased on a sub-folder ignore there what git does from above", () => {
  const name = fc.constantFrom("a", "b", "(c)");
  const part = fc.oneof(name, fc.constantFrom("*", "**", "[ab]", "?"));
  const rule = fc
    .tuple(
      fc.constantFrom("", "", "!"),
      fc.constantFrom("", "/"),
      fc.array(part, { minLength: 1, maxLength: 4 }),
      fc.constantFrom("", "/"),
    )
    .map(([not, start, parts, end]) => not + start + parts.join("/") + end);
  const top = scratch();
  const paths = ["a", "b/a", "b/b/a", "b/(c)", "(c)/b"];
  const git = (cwd, ...args) =>
    execaSync("git", args, { cwd, reject: false, env: { GIT_CONFIG_GLOBAL: "/dev/null" } }).stdout;
  const [inner, alone] = [join(top, "a/(c)"), scratch()];
  for (const folder of [inner, alone]) {
    mkdirSync(folder, { recursive: true });
    writeFiles(folder, Object.fromEntries(paths.map((path) => [path, ""])));
  }
  for (const folder of [top, alone]) git(folder, "init", "-q");

  let compared = 0;
  for (const rules of fc.sample(fc.array(rule, { minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 120 })) {
    writeFiles(top, { ".gitignore": rules.join("\r\n") });
    // A folder that is itself ignored has a rule of its own.
    if (git(top, "check-ignore", "a/(c)")) continue;
    writeFiles(alone, { ".git/info/exclude": rebaseRules(rules.join("\r\n"), ["a", "(c)"]).join("\n") });
    const listed = (folder) => git(folder, "ls-files", "--others", "--exclude-standard");
    expect(listed(alone), rules.join(" ")).toBe(listed(inner));
    compared++;
  }
  expect(compared).toBeGreaterThan(60);
});

const MIXED = `git init -q; echo '*.gen' > .gitignore; git add -Af; git commit -qm start
  ${addSubmodule("$ROOT", "sub", { "in-sub": "needle" })}
  git init -q nested; echo needle > nested/in-nested; echo key > nested/.git/info/exclude; echo needle SECRET > nested/key`;
const ALL = ["nested/in-nested", "sub/in-sub", "tracked.gen"];

test.for(["none", "copy"])(
  "with isolation %s, a submodule, a nested repository and a tracked file that a rule matches are like any file",
  async (isolation) => {
    const looks = [call("list_files", {}), call("search_files", { query: "needle" })];
    const w = await ownersWorld(
      undoing(...looks, shell(`for f in ${ALL.join(" ")}; do echo changed > $f; done; echo new > sub/new`)),
      { "tracked.gen": "needle\n" },
      MIXED,
    );
    const { workspace } = await w.run({ milestones, workspace: { isolation } });

    const [listing, found] = await w.results();
    expect(listing.split("\n")).toEqual([".gitignore", ".gitmodules", ...ALL]);
    expect(found).toBe(ALL.map((path) => `${path}:1:needle\n`).join(""));
    expect((await w.logs("restore"))[0].text).toContain("nested/in-nested, sub/in-sub, sub/new, tracked.gen");
    expect(await w.sh(`cd ${workspace}; cat ${ALL.join(" ")}; ls sub`)).toBe("needle\nneedle\nneedle\nin-sub");
    expect(await w.stored()).not.toContain("SECRET");
  },
);

test.for(["none", "copy"])(
  "with isolation %s, commands in one package of a linked worktree read its history and its neighbours, and change neither",
  async (isolation, context) => {
    needs(context, hasSandbox, "a sandbox");
    const commands = [
      "git log --format=%s; git -C sub log --format=%s; cat ../lib/index.js",
      "echo x > ../lib/index.js",
      "rm -rf sub/.git",
    ];
    const w = await ownersWorld(
      { executor: [commands.map(shell), [write("index.js", "new"), shell("git diff --name-only")], obliging] },
      { "packages/app/index.js": "old", "packages/lib/index.js": "neighbour" },
      `${START}; cd ..; mv work main; git -C main worktree add -q ../work; cd work; ${addSubmodule("$ROOT", "packages/app/sub", { a: "a" })}`,
    );
    await w.run({ milestones, workspace: { path: join(w.folder, "packages/app"), isolation } });

    const [history, beside, git, , diff] = await w.results();
    expect(history).toBe("Exit code 0\nsubmodule\nstart\nstart\nneighbour");
    expect([beside, git]).toEqual([expect.stringContaining("Read-only"), expect.stringMatching(/^Exit code 1/)]);
    expect(diff).toBe("Exit code 0\npackages/app/index.js");
    expect([w.read("packages/lib/index.js"), w.has("packages/app/sub/.git")]).toEqual(["neighbour", true]);
  },
);

test("a repository that is the home folder does not open the home folder to commands", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const w = await ownersWorld({ executor: [shell("cat ../key"), obliging] }, { key: "SECRET", "project/a": "" }, START);
  w.env.HOME = w.folder;
  await w.run({ milestones, workspace: { path: join(w.folder, "project") } });
  expect((await w.results())[0]).toContain("No such file");
});

test("no configuration that the model writes makes git run a command", async () => {
  const hook = "'touch $ROOT/ran; false'";
  const w = await ownersWorld({}, { "shared.gitconfig": "" }, `${START}; git config include.path ../shared.gitconfig`);
  const plant = `git init -q planted; touch planted/a; git -C planted config core.fsmonitor ${hook}; git config -f shared.gitconfig core.fsmonitor ${hook}`;
  const { longhaul } = await ownersWorld({
    executor: [shell(plant.replaceAll("$ROOT", w.root)), [write("m"), finish()]],
  });
  await longhaul.run(w.job({ milestones, budget: { steps: 1 } }), { name: w.name });
  expect((await longhaul.resume(w.name, { budget: { steps: 9 } })).status).toBe("complete");

  expect(w.has("../ran")).toBe(false);
  await w.sh("git status");
  expect(w.has("../ran")).toBe(true);
});
