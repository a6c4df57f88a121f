import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { call, finish, giveUp, obliging, plan, shell, write } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { addSubmodule, KINDS, STANDING } from "../support/repositories.js";
import { hasSandbox, needs, REPOSITORY } from "../support/world.js";

const START = "git add -A && git commit -qm start";
const ON_A_COPY = { milestones, workspace: { isolation: "copy" } };
const has = async (program) => !(await execa(program, ["--version"], { reject: false })).failed;
const edit = (path, old_text, new_text) => call("edit_file", { path, old_text, new_text });

const REPOSITORIES = Object.keys(KINDS).filter((kind) => kind !== "no repository");

test.for(REPOSITORIES.flatMap((kind) => ["none", "copy"].map((isolation) => [kind, isolation])))(
  "%s, with isolation %s: a rollback and a finished job leave git as the owner left it",
  async ([kind, isolation], context) => {
    needs(context, hasSandbox, "a sandbox");
    const { script, workspace = "." } = KINDS[kind];
    const executor = [
      [shell("git status --short > /dev/null && rm -r src"), giveUp("undo")],
      [write("src/a", "new"), write("m"), finish()],
    ];
    const w = await ownersWorld({ planner: [plan(milestones)], executor }, { "src/a": "old", "src/b": "kept" }, script);
    const before = await w.sh(STANDING);
    const { status, branch } = await w.run({ milestones, workspace: { path: join(w.folder, workspace), isolation } });

    expect([status, (await w.results())[0]]).toEqual(["complete", "Exit code 0"]);
    if (isolation === "copy") {
      const changed = await w.sh(`git show --format= --name-only --relative ${branch}`, workspace);
      expect(changed).toBe("m\nsrc/a");
    } else {
      expect(await w.sh("cat src/a src/b; rm m; printf old > src/a", workspace)).toBe("newkept");
    }
    expect(await w.sh(STANDING)).toBe(before);
  },
);

test("with git-crypt, a changed and a new secret are committed encrypted, and the owner reads them", async (context) => {
  needs(context, await has("git-crypt"), "git-crypt");
  const w = await ownersWorld(
    {
      executor: [
        [edit("secrets/a", "old", "PLAIN-a"), write("secrets/b", "PLAIN-b"), shell("rm .gitattributes")],
        obliging,
      ],
    },
    { ".gitattributes": "secrets/** filter=git-crypt diff=git-crypt\n", "secrets/a": "old\n" },
    `git init -q; git-crypt init; ${START}`,
  );
  const { branch } = await w.run(ON_A_COPY);

  const objects = await w.sh("git cat-file --batch-all-objects --batch");
  expect([objects.includes("PLAIN"), objects.match(/\0GITCRYPT\0/g).length]).toEqual([false, 3]);
  expect(await w.sh(`git checkout -q ${branch} -- secrets; cat secrets/a secrets/b`)).toBe("PLAIN-a\nPLAIN-b");
});

test("with git-lfs, small and large files are committed as pointers, and the owner checks them out", async (context) => {
  needs(context, await has("git-lfs"), "git-lfs");
  const w = await ownersWorld(
    { executor: [shell("echo more >> small.bin; echo more >> large.bin; echo new > new.bin"), obliging] },
    { "small.bin": "small\n" },
    `git init -q; git lfs install --local; git lfs track '*.bin'; truncate -s 40M large.bin; ${START}`,
  );
  const before = await w.sh(`${STANDING}; ls -A . .git/hooks`);
  const { branch } = await w.run(ON_A_COPY);

  expect(await w.sh(`${STANDING}; ls -A . .git/hooks`)).toBe(before);
  for (const name of ["small", "large", "new"])
    expect(await w.sh(`git cat-file blob ${branch}:${name}.bin`)).toMatch(/^version https:\S+\noid sha256:/);
  expect(
    await w.sh(`git checkout -q ${branch}; git lfs fsck > /dev/null; cat small.bin new.bin; tail -c 5 large.bin`),
  ).toBe("small\nmore\nnew\nmore");
});

test("a job in one package of a monorepo goes from the command line to a branch whose tests pass", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const source = readFileSync(join(REPOSITORY, "node_modules/minimist/index.js"), "utf8");
  const [right, wrong] = ["return Number", "return String"];
  const files = {
    ".gitignore": "node_modules\n.env\n",
    "package.json": JSON.stringify({ private: true, workspaces: ["packages/*"] }),
    "packages/args/package.json": JSON.stringify({ name: "args", version: "1.0.0" }),
    "packages/args/index.js": source,
    "packages/app/package.json": JSON.stringify({ name: "app", version: "1.0.0", scripts: { test: "node --test" } }),
    "packages/app/.env": "SECRET-env",
    "packages/app/index.js": `exports.port = (argv) => { ${wrong}(require("args")(argv).port) + require("./shared/offset.js"); };\n`,
    "packages/app/app.test.js": `require("assert").strictEqual(require(".").port(["--port", "80"]), 81); require("picocolors");\n`,
    "packages/args/notes": "committed",
  };
  const executor = [
    shell("git log --format=%s; npm test"),
    [edit("index.js", wrong, right), write("shared/offset.js", "module.exports = 1;\n"), shell("npm test"), finish()],
  ];
  const w = await ownersWorld(
    { executor },
    files,
    `git init -q; npm install --offline --silent; ${START}; ${addSubmodule("$ROOT", "packages/app/shared", { "offset.js": "module.exports = 0;" })}
     git branch older HEAD~; echo stashed > packages/args/notes; git stash -q
     echo staged > packages/args/notes; git add -u; echo unstaged >> packages/args/notes; echo new > packages/app/untracked`,
  );
  cpSync(join(REPOSITORY, "node_modules/picocolors"), join(w.folder, "node_modules/picocolors"), { recursive: true });
  const standing = () => w.sh(`${STANDING}; cd packages/app/shared; ${STANDING}`);
  const before = await standing();
  const workspace = { path: join(w.folder, "packages/app"), isolation: "copy", protect: ["*.test.js"] };
  const { exitCode, stdout } = await w.cli(
    w.runArgs({ milestones: [{ id: "fix", checks: [{ run: "npm test" }] }], workspace }),
  );

  expect([exitCode, (await w.results())[0]]).toEqual([0, expect.stringMatching(/^Exit code 1\nsubmodule\nstart\n/)]);
  expect(await standing()).toBe(before);
  expect(await w.stored()).not.toContain("SECRET");
  const { branch } = JSON.parse(stdout);
  expect(await w.sh(`git diff --name-only main ${branch}`)).toBe("packages/app/index.js\npackages/app/shared");
  expect(await w.sh(`git checkout -q ${branch}; git submodule -q update; npm test -w app`)).toMatch(/pass 1/);
});

test("a rewind to a snapshot of schema 5, which has no modes and no submodule, leaves both as they are", async () => {
  const w = await ownersWorld(
    { executor: [write("a", "new"), obliging] },
    { a: "old" },
    `git init -q; chmod 600 a; ${START}; ${addSubmodule("$ROOT", "sub", { file: "kept" })}`,
  );
  const { thread } = await w.run({ milestones });
  const { checkpoint, state } = await w.longhaul.show(w.name, "step:0");
  const git = `git --git-dir ${w.env.LONGHAUL_HOME}/snapshots/${thread}.git`;
  const old = await w.sh(`${git} ls-tree ${state.files.snapshot} a .gitmodules | ${git} mktree`);
  const files = { snapshot: old, baseline: old, verified: old };
  const edited = await w.longhaul.graph.updateState(
    { configurable: { thread_id: thread, checkpoint_id: checkpoint } },
    { files },
  );

  await w.longhaul.rewind(w.name, edited.configurable.checkpoint_id);
  expect(await w.sh("cat a sub/file; stat -c %a a; ls")).toBe("oldkept\n600\na\nsub");
});
