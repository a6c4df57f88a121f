import { join } from "node:path";
import { expect, test } from "vitest";
import { call, finish, making, obliging, shell, write } from "../support/calls.js";
import { milestones, ownersWorld } from "../support/owner.js";
import { addSubmodule, STANDING } from "../support/repositories.js";

const START = "git add -A && git commit -qm start";
const ON_A_COPY = { milestones, workspace: { isolation: "copy" } };
/** A filter that encrypts, by a script in the repository. */
const ENCRYPTING = `git init -q; git config filter.crypt.clean 'sh ./crypt.sh'; git config filter.crypt.smudge 'sh ./crypt.sh'`;
const FILES = {
  ".gitattributes": "*.secret filter=crypt\n*.bat eol=crlf\n",
  "crypt.sh": "tr a-z n-za-m",
  "a.secret": "old\n",
};

test("commits have the owner's filters, line ends and name, and their hooks do not run", async () => {
  const edit = (path) => call("edit_file", { path, old_text: "two", new_text: "2" });
  const w = await ownersWorld(
    {
      executor: [
        [
          write("a.secret", "new\n"),
          edit("run.bat"),
          edit("legacy.txt"),
          shell("ln -s run.bat link; chmod +x run.bat"),
        ],
        obliging,
      ],
    },
    { ...FILES, "run.bat": "one\r\ntwo\r\n", "legacy.txt": "one\r\ntwo\r\n" },
    `${ENCRYPTING}; ${START}; git config core.autocrlf input
     for hook in reference-transaction post-index-change pre-commit; do echo 'touch $ROOT/ran' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done`,
  );
  const { branch } = await w.run(ON_A_COPY);

  expect(w.has("../ran")).toBe(false);
  expect(await w.sh(`git cat-file blob ${branch}:a.secret; git log -1 --format='%an %cn' ${branch}`)).toBe(
    "arj\nOwner Owner",
  );
  expect(await w.sh(`git diff --numstat --summary main ${branch} -- link run.bat legacy.txt`)).toBe(
    "1\t1\tlegacy.txt\n1\t0\tlink\n1\t1\trun.bat\n create mode 120000 link\n mode change 100644 => 100755 run.bat",
  );
});

test("the model can neither lift a filter, nor start one, nor change what it runs", async () => {
  const w = await ownersWorld(
    {},
    FILES,
    `${ENCRYPTING}; git config filter.other.clean 'touch $ROOT/ran; cat'; ${START}`,
  );
  const tamper = [write(".gitattributes", "* filter=other\n"), write("crypt.sh", `touch ${w.root}/ran; cat`)];
  const { longhaul } = await ownersWorld({
    executor: [
      [...tamper, write("a.secret", "new\n"), write("a"), finish()],
      [write("deep/b.secret", "next\n"), write("m"), finish()],
    ],
  });
  const { branch } = await longhaul.run(w.job({ ...ON_A_COPY, milestones: [making("a"), making("m")] }));

  expect(await w.sh(`for f in a.secret deep/b.secret .gitattributes; do git cat-file blob ${branch}:$f; done`)).toBe(
    "arj\narkg\n* filter=other",
  );
  expect(w.has("../ran")).toBe(false);
});

test("a filter that fails stops the job with git's words, and commits nothing until it is mended", async () => {
  const w = await ownersWorld(
    { executor: [[write("a.secret", "new\n"), write("m"), finish()]] },
    FILES,
    `${ENCRYPTING}; ${START}`,
  );
  w.write({ "crypt.sh": "echo no key >&2; exit 1" });
  const { status, reason, branch } = await w.run(ON_A_COPY);
  expect([status, reason, await w.sh("git branch --list 'longhaul/*'")]).toEqual([
    "failed",
    expect.stringContaining("no key"),
    "",
  ]);

  await w.sh("git checkout -q crypt.sh");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.sh(`git cat-file blob ${branch}:a.secret`)).toBe("arj");
});

test("what the rules above the workspace ignore is not committed, and large files are", async () => {
  const work = "echo key > .env; echo x >> changed; rm removed; truncate -s 33M grown made";
  const w = await ownersWorld(
    { executor: [[shell(work), write("sub/.env")], obliging] },
    { ".gitignore": ".env\n", "app/grown": "" },
    `git init -q; truncate -s 33M app/changed app/removed app/same; ${START}`,
  );
  const { branch } = await w.run({ milestones, workspace: { path: join(w.folder, "app"), isolation: "copy" } });
  expect(await w.sh(`git diff --no-renames --name-status main ${branch}`)).toBe(
    "M\tapp/changed\nM\tapp/grown\nA\tapp/m\nA\tapp/made\nD\tapp/removed",
  );
});

test("a secret that setup put into the copy is not committed, though the model drops its rule", async () => {
  const w = await ownersWorld(
    { executor: [write(".gitignore", "dist\n"), obliging] },
    { ".gitignore": ".env\n" },
    `git init -q; ${START}`,
  );
  const { branch } = await w.run({ ...ON_A_COPY, setup: "echo SECRET > .env" });
  expect(await w.sh(`git diff --name-only main ${branch}`)).toBe(".gitignore\nm");
});

test("work in a submodule is a commit there, which goes back with a rewind, and work in a nested repository is named", async () => {
  const step = (id) => [write("sub/file", id), write("nested/file", id), write(id), finish()];
  const w = await ownersWorld(
    { executor: [step("a"), step("m")] },
    { a0: "" },
    `git init -q; ${START}; ${addSubmodule("$ROOT", "sub", { file: "old" })}; git init -q nested`,
  );
  const standing = () => w.sh(`${STANDING}; cd sub; ${STANDING}`);
  const before = await standing();
  const { branch } = await w.run({ ...ON_A_COPY, milestones: [making("a"), making("m")] });
  const delivered = () =>
    w.sh(
      `git -C sub show $(git rev-parse ${branch}:sub):file ${branch}:file; git ls-tree --name-only ${branch} nested`,
    );

  expect([await delivered(), await standing()]).toEqual(["mm", before]);
  expect((await w.logs("notice")).at(-1).text).toMatch(/^Not on the branch.*: nested\/file\./);
  await w.longhaul.rewind(w.name, "milestone:a");
  expect(await delivered()).toBe("aa");
});
