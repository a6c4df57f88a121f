import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { call, finish, making, plan, write } from "../support/calls.js";
import { blocks, pages, read } from "../support/manual.js";
import { RUN_CLI, scratch, world, writeFiles } from "../support/world.js";

test("the README's commands are npm's scripts, or fix a project's tests as it says", async () => {
  const lines = blocks("README.md", "sh").join("").split("\n");
  // The first is run by the demo's own test, and the second is this suite.
  expect(lines.slice(0, 2).map((line) => line.replace(/ *#.*/, ""))).toEqual([
    "npm ci && npm run demo",
    "npm ci && npm test",
  ]);
  expect(JSON.parse(read("package.json")).scripts.demo).toBe("node dist/cli/main.js demo");

  const w = await world({
    planner: [plan([{ id: "fix", checks: [{ run: "npm test" }] }])],
    executor: [
      [write("test/sum.js", ""), finish()],
      [write("sum.js", "module.exports = 2;"), finish()],
    ],
  });
  const home = scratch();
  writeFiles(join(home, "your-project"), {
    "package.json": JSON.stringify({ scripts: { test: "node test/sum.js" } }),
    "test/sum.js": 'require("assert").equal(require("../sum"), 2);',
    "sum.js": "module.exports = 3;",
  });
  const script = lines
    .filter((line) => /^(export|cd|longhaul run) /.test(line))
    .join("\n")
    .replace("sk-…", "sk-scripted");
  const env = { ...w.env, HOME: home };
  // The function stands in for `npm install --global`, and for the person who approves the plan.
  const { stdout } = await execa("sh", ["-ec", `longhaul() { node ${RUN_CLI.join(" ")} "$@" --yes; }\n${script}`], {
    env,
    extendEnv: false,
  });
  expect(stdout).toMatch(/complete/);
  expect(w.model.requests[0].body.model).toBe("gpt-6-sol");
  expect(readFileSync(join(home, "your-project/test/sum.js"), "utf8")).toContain("assert");
});

/** guides.slow.test.ts runs the guides' jobs to their ends. */
const jobs = pages
  .filter((page) => !page.startsWith("docs/guides/"))
  .flatMap((page) => blocks(page, "yaml").map((text) => [page, parse(text).goal, text]));

test.for(jobs)("the job file in %s runs: %s", async ([, goal, text]) => {
  const w = await world(
    { planner: () => plan([making("m")]), executor: () => call("ask_human", { question: "Shall I?" }) },
    {
      "job.yaml": text,
      "lib/parse.js": "",
      "bench.js": 'console.log("took 300 ms");',
      "package.json": "{}",
      ".npmrc": "offline=true",
      "package-lock.json": JSON.stringify({ lockfileVersion: 3, packages: { "": {} } }),
      "billing.mjs": read("examples/invoices/billing.mjs"),
    },
    { BILLING_KEY: "not-a-real-key" },
  );
  await execa(
    "sh",
    ["-c", "git init -q && git -c user.name=A -c user.email=a@example.com commit -qm Start --allow-empty"],
    { cwd: w.folder },
  );
  const run = async () => JSON.parse((await w.cli(["run", "job.yaml", "--yes", "--json", "--name", w.name])).stdout);
  let status = await run();
  // The folder has none of the tests that the manual's invariants run.
  if (status.reason.includes("is an invariant, and fails already")) {
    await w.decide("approve");
    status = await run();
  }
  expect([status.goal, status.waiting[0]]).toMatchObject([goal, { kind: "question", text: "Shall I?" }]);
});
