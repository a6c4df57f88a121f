import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { finish, read, shell, write } from "../../support/calls.js";
import { doing, each, itemOf } from "../../support/items.js";
import { isFirstCall, isRedo, together } from "../../support/parallel.js";
import { hasSandbox, inPlace, needs, scratch, world } from "../../support/world.js";

const packages = Object.fromEntries(
  Array.from({ length: 400 }, (_, index) => [`node_modules/lib/${index}.js`, `module.exports = ${index};`]),
);
const project = { ...packages, ".gitignore": ".env\ndist\n", ".env": "PORT=1\n" };

test.for(["auto", "off"])(
  "installed packages and ignored files work in each copy, and stay the owner's, with sandbox: %s",
  async (sandbox) => {
    const use = `node -p 'require("./node_modules/lib/7.js")'; cat .env; ls node_modules; rm node_modules/lib/7.js; touch node_modules/junk; echo PORT=2 > .env`;
    const executor = (request) =>
      isFirstCall(request)
        ? [read("node_modules/lib/9.js"), shell(sandbox === "off" ? use.replace(/; rm.*junk/, "") : use)]
        : doing(request);
    const w = await world({ executor }, project);
    const checks = [{ run: "test -e out/{item} -a -e node_modules/lib/8.js" }];
    const status = await w.run({ tools: { shell: { sandbox } }, milestones: [each(4, { parallel: 2, checks })] });

    expect(status).toMatchObject({ status: "complete", steps: 8 });
    const seen = w.asked("executor").filter((request) => !isFirstCall(request));
    if (hasSandbox || sandbox === "off")
      expect(seen.map(({ latest }) => latest)).toEqual(
        Array(4).fill(expect.stringMatching(/exports = 9.*7\nPORT=1\nlib$/s)),
      );
    expect([w.has("node_modules/lib/7.js"), w.has("node_modules/junk"), w.read(".env")]).toEqual([
      true,
      false,
      "PORT=1\n",
    ]);
  },
);

test("a copy is shown at its original's path, so that a virtual environment uses the copy's sources", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const w = await world({ executor: (request) => [write(`m${itemOf(request)}.py`, "ok = True"), finish()] });
  await execa("python3", ["-m", "venv", "--without-pip", ".venv"], { cwd: w.folder });
  const { stdout: site } = await execa(".venv/bin/python", ["-c", "import site; print(site.getsitepackages()[0])"], {
    cwd: w.folder,
  });
  await execa("sh", ["-c", `pwd > ${site}/project.pth`], { cwd: w.folder });
  const checks = [{ run: "cd / && $OLDPWD/.venv/bin/python -c 'from m{item} import ok'" }];
  expect(await w.run({ milestones: [each(2, { parallel: 2, checks })] })).toMatchObject({
    status: "complete",
    steps: 2,
  });
});

test("what a command builds in an ignored folder cannot be merged, and is built in the thread's own", async () => {
  const w = await world(
    { executor: (request) => [shell(`mkdir -p dist; touch dist/${itemOf(request)}`), finish()] },
    project,
  );
  const status = await w.run({ milestones: [each(2, { parallel: 2, checks: [{ file: "dist/{item}" }] })] });
  expect([status.status, status.steps, w.has("dist/1"), w.has("dist/2")]).toEqual(["complete", 4, true, true]);
});

test("modes, deletions and ignored files that the file tools made are merged, and a rewind takes them back", async () => {
  const executor = (request) => {
    const item = itemOf(request);
    return [
      shell(`rm old-${item}; echo x > key-${item}; chmod 600 key-${item}`),
      write(`dist/${item}`),
      ...doing(request),
    ];
  };
  const w = await world({ executor }, { ".gitignore": "dist\n", "old-1": "", "old-2": "" });
  await w.run({ milestones: [each(2, { parallel: 2 })] });
  expect([w.has("old-2"), w.has("dist/2"), statSync(join(w.folder, "key-2")).mode & 0o777]).toEqual([
    false,
    true,
    0o600,
  ]);
  await w.longhaul.rewind(w.name, "step:0");
  expect([w.has("old-2"), w.has("dist/2"), w.has("key-2")]).toEqual([true, false, false]);
});

test("a log that each check leaves is no clash, and edits to different parts of a file are merged", async () => {
  const executor = together(2, (request) => [shell(`sed -i 's/^${itemOf(request)}$/done &/' f`), finish()]);
  const w = await world({ executor }, { f: "a\n-\n-\nb\n" });
  const checks = [{ run: "echo {item} > last.log; grep 'done {item}' f" }];
  expect(await w.run({ milestones: [each(["a", "b"], { parallel: 2, checks })] })).toMatchObject({
    status: "complete",
    steps: 2,
  });
  expect(w.read("f")).toBe("done a\n-\n-\ndone b\n");
});

test("an item whose check a sibling's later merge has broken is done again, without the planner", async () => {
  const executor = together(2, async (request) => {
    if (itemOf(request) === "a") return [write("a", w.has("b") ? "second" : "first"), finish()];
    while (!w.has("a")) await new Promise((resolve) => setTimeout(resolve, 20));
    return [write("b"), finish()];
  });
  const w = await world({ executor }).then(inPlace);
  const checks = [{ run: "test {item} = b || if test -e b; then grep second a; else grep first a; fi" }];
  expect((await w.run({ milestones: [each(["a", "b"], { parallel: 2, checks })] })).status).toBe("complete");
  expect([w.read("a"), w.asked("planner"), w.asked("executor").filter(isRedo)]).toEqual(["second", [], []]);
});

test("a child cannot change protected files, nor see hidden ones, and the parent's report says that it tried", async (context) => {
  needs(context, hasSandbox, "a sandbox");
  const executor = (request) =>
    isFirstCall(request) ? [shell("cat secret/*; echo true > check.sh"), finish()] : doing(request);
  const w = await world({ executor }, { "check.sh": 'test -e "out/$1" && grep -q 4711 secret/x', "secret/x": "4711" });
  const workspace = { protect: ["check.sh"], hide: ["secret"] };
  const { status } = await w.run({
    workspace,
    milestones: [each(2, { parallel: 2, checks: [{ run: "sh check.sh {item}" }] })],
  });
  expect([status, w.read("check.sh").startsWith("test")]).toEqual(["complete", true]);
  expect(
    w
      .asked("executor")
      .map(({ latest }) => latest)
      .join(),
  ).not.toContain("4711");
  expect(await w.report()).toMatch(/## Tampering\n\n- Protected files were tampered with/);
});

test.for([
  ["are not run again where the final check runs the same tests", "true", []],
  ["are run again when that check fails", "test ! -e out/b", ["test/a", "test/b"]],
])("the checks of merged items %s", async ([, whole, again]) => {
  const runner = `echo "$1" >> "$LOG"; if [ "$1" ]; then test -e "out/\${1#test/}"; else ${whole}; fi`;
  const log = join(scratch(), "log");
  const w = await world({ executor: doing }, { runner }, { LOG: log });
  await w.run({
    tools: { shell: { sandbox: "off", env: ["LOG"] } },
    milestones: [each(["a", "b"], { parallel: 2, checks: [{ run: "sh runner test/{item}" }] })],
    done_when: [{ run: "sh runner" }],
    budget: { replans: 0 },
  });
  // The first item's check is also tried before the work.
  const runs = readFileSync(log, "utf8").split("\n").filter(Boolean);
  expect(runs.sort()).toEqual(["test/a", "test/a", "test/b", ...again].sort());
});
