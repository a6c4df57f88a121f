import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { call, finish, plan, shell, write } from "../support/calls.js";
import { draft, OWED, send } from "../support/examples.js";
import { blocks } from "../support/manual.js";
import { ownersHome, shellOf } from "../support/repositories.js";
import { ownDatabase, RUN_CLI, scratch, world, writeFiles } from "../support/world.js";

const PROJECT = {
  "package.json": JSON.stringify({ scripts: { test: "node --test" } }),
  "package-lock.json": JSON.stringify({ lockfileVersion: 3, packages: { "": {} } }),
  ".npmrc": "offline=true\n",
  ".gitignore": "node_modules\njunit.xml\n",
  "README.md": "# Shop\n",
  "src/two.js": "module.exports = 2;\n",
  "test/two.test.js": 'require("node:test")("two", () => require("assert").equal(require("../src/two"), 2));\n',
};
const judge = () => call("submit_verdict", { pass: true, reason: "It is sound." });

function end(pid) {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has exited by itself.
  }
}

/**
 * Runs a page's commands in one shell, as a reader with this repository would.
 * @returns The exit code of each `longhaul`, all that was printed, and a shell in the repository.
 */
async function follow(page, script, files) {
  // A detached job starts a worker, which would take the other tests' threads.
  const database = await ownDatabase();
  onTestFinished(() => database.drop());
  const home = ownersHome(scratch());
  const w = await world(script, {}, { ...database.env, HOME: home });
  const project = join(home, "your-project");
  const sh = (lines) => shellOf(home)(project, lines);
  writeFiles(project, { ...PROJECT, ...files });
  await sh("git init -q && git add . && git commit -qm Start");

  // The function stands in for the installed command, and for the person who approves a plan on the terminal.
  const longhaul = `longhaul() {
    case $1 in run) set -- "$@" --yes;; esac
    node ${RUN_CLI.join(" ")} "$@" && echo "exit of $1: 0" || echo "exit of $1: $?"
  }`;
  const commands = blocks(page, "sh").filter((block) => !block.includes("npm install --global"));
  const { all } = await execa("sh", ["-ec", [longhaul, ...commands].join("\n").replace("sk-…", "sk-scripted")], {
    cwd: home,
    env: { ...w.env, LONGHAUL_MODEL: "gpt-6-sol", OPENAI_API_KEY: "sk-scripted" },
    extendEnv: false,
    stdin: "ignore",
    all: true,
  });
  // Left to idle, a worker would start the database again after the test.
  for (const [, pid] of all.matchAll(/^Started worker (\d+)/gm)) end(Number(pid));
  const unusual = [...all.matchAll(/^exit of (\w+: [^0].*)$/gm)].map(([, exit]) => exit);
  return { ...w, sh, all, unusual };
}

test("the tutorial leads to a branch with both jobs' work, and leaves the checkout alone", async () => {
  const { sh, all, unusual } = await follow("docs/tutorial.md", {
    planner: [
      plan([{ id: "slug", title: "Add the slug function", checks: [{ run: "node --test test/slug.test.js" }] }]),
      plan([{ id: "docs", title: "Describe it", checks: [{ run: "grep -q slug README.md" }] }]),
    ],
    executor: ({ milestone }) =>
      milestone === "docs"
        ? [shell("echo 'slug(title) gives a slug.' >> README.md"), finish()]
        : [
            write("src/slug.js", "module.exports = (title) => title.toLowerCase();\n"),
            write("test/slug.test.js", 'require("assert").equal(require("../src/slug")("A"), "a");\n'),
            finish(),
          ],
  });
  expect(unusual, all).toEqual([]);
  for (const promised of ["How far to trust this", "+module.exports = (title)", "git switch add-slug"])
    expect(all).toContain(promised);
  // The folder does not hold the work, so moving HEAD alone would show all of it as deleted.
  expect(all).not.toContain("git symbolic-ref");
  expect(await sh("git log --format=%s HEAD..add-slug; git status --porcelain")).toBe(
    "Describe it\nAdd the slug function",
  );
});

test("the guide to a red suite leads to a green branch", async () => {
  const page = "docs/guides/red-suite.md";
  const script = {
    planner: [plan([{ id: "fix", checks: [{ run: "npm test" }] }])],
    executor: () => [write("src/two.js", PROJECT["src/two.js"]), finish()],
    judge,
  };
  const { sh, all, unusual } = await follow(page, script, {
    "red.yaml": blocks(page, "yaml")[0],
    "src/two.js": "module.exports = 3;\n",
  });
  expect(unusual, all).toEqual([]);
  expect(await sh("git show green-again:src/two.js")).toBe("module.exports = 2;");
});

test("the guide to a migration stops after a few files, and then does the rest with the owner's note", async () => {
  const page = "docs/guides/migration.md";
  const files = Object.fromEntries(Array.from({ length: 8 }, (_, index) => [`lib/f${index}.js`, "// callback\n"]));
  const executor = ({ text, body }) =>
    body.messages.some(({ role }) => role === "assistant")
      ? finish()
      : write(/^Current milestone: .*Convert (.*)/m.exec(text)[1], "// async\n");
  const { sh, all, unusual, asked } = await follow(
    page,
    { executor },
    { "migrate.yaml": blocks(page, "yaml")[0], ...files },
  );
  expect(unusual, all).toEqual(["run: 4"]);
  expect(asked("executor").map(({ text }) => text.includes("Keep the doc comments."))).toEqual([
    ...Array(10).fill(false),
    ...Array(6).fill(true),
  ]);
  expect(await sh("git grep -l async async-functions -- lib | wc -l")).toMatch(/^ *8$/);
  expect((await sh("git log --format=%s HEAD..async-functions")).split("\n").sort()).toEqual(
    Object.keys(files).map((path) => `Convert ${path}`),
  );
});

test("the guide to sending sends each invoice once, though the month is run twice", async () => {
  const executor = ({ milestone }) => [
    ...Object.entries(OWED).map((owed) => (milestone === "draft" ? draft : send)(...owed)),
    finish(),
  ];
  const { all, unusual } = await follow("docs/guides/sending.md", { executor });
  expect(unusual, all).toEqual(["run: 3"]);
  const sent = Object.keys(OWED).map((customer) => `${customer} 2026-11`);
  expect(all.match(/^\w+ 2026-11$/gm)).toEqual([...sent, ...sent]);
});

test("the guide to improving a number lands the gain, and not a change to the benchmark", async () => {
  const rounds = [write("src/parse.js", "// short\n"), write("bench.js", "console.log(0);\n")];
  const files = {
    "src/parse.js": "// a much longer file\n",
    // The number is a size, as no test may depend on the clock.
    "bench.js": 'console.log(require("fs").statSync("src/parse.js").size);\n',
  };
  const executor = ({ index }) => [rounds[index] ?? shell("true"), finish()];
  const { sh, all, unusual } = await follow("docs/guides/improve.md", { executor, judge }, files);
  expect(unusual, all).toEqual([]);
  expect(await sh("git status --porcelain; node bench.js")).toBe(" M src/parse.js\n9");
});
