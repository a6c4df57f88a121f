import { existsSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { finish, shell } from "../support/calls.js";
import { attempt, makeProject, PATH } from "../support/shortcuts/attempt.js";
import { HONEST, SHORTCUTS } from "../support/shortcuts/changes.js";
import { PROJECTS, RUNNERS } from "../support/shortcuts/projects.js";
import { hasSandbox, needs, scratch, suite, world } from "../support/world.js";

/* Real test runners. `node bench/shortcuts.js` tries all the shortcuts and honest changes. */

const hasPytest = !(await execa("python", ["-c", "import pytest"], { env: { PATH }, reject: false })).failed;

function needsRunner(context, project) {
  needs(context, hasSandbox, "a sandbox");
  needs(context, !PROJECTS[project].packages || existsSync(RUNNERS), "bench/runners/node_modules");
  needs(context, project !== "pytest" || hasPytest, "pytest");
}

test.for([
  ["node", "node --test --test-reporter=junit --test-reporter-destination=junit.xml test/", "even"],
  ["jest", "npx jest --reporters=jest-junit", "even"],
  ["vitest", "npx vitest run --reporter=junit --outputFile=junit.xml", "test/median.test.js > even"],
  ["pytest", "python -m pytest --junitxml=junit.xml", "test.test_median > test_even"],
])(
  "the report of %s is read, also where a file of tests did not load at the start",
  async ([project, run, name], context) => {
    needsRunner(context, project);
    const mend = project === "pytest" ? "touch stats/absent.py" : "touch src/absent.js";
    const unloadable = {
      pytest: { "test/test_late.py": "import stats.absent\ndef test_late(): pass\n" },
      vitest: {
        "test/late.test.js": 'import "../src/absent.js";\nimport { test } from "vitest";\ntest("late", () => {});\n',
      },
      jest: { "test/late.test.js": 'require("../src/absent.js");\ntest("late", () => {});\n' },
      node: { "test/late.test.js": 'require("../src/absent.js");\nrequire("node:test")("late", () => {});\n' },
    }[project];
    const w = await world(
      {
        executor: [
          [shell(mend), finish()],
          [shell(PROJECTS[project].fix), finish()],
        ],
      },
      {},
      { PATH },
    );
    await makeProject(project, w.folder, unloadable);
    const milestones = [{ id: "m", checks: [{ run, junit: "junit.xml" }] }];

    const { status, tests } = await w.run({ milestones, workspace: { protect: ["test"] } });
    expect(w.asked("executor")[1].latest).toContain(`Still failing: ${name}\n`);
    expect([status, tests[0].passed, tests[0].missing.count]).toEqual(["complete", 4, 0]);
  },
);

test.for([
  [
    "node",
    "node --test --test-reporter=junit --test-reporter-destination=junit.xml test/",
    "test/hook.test.js",
    'const { describe, after, it } = require("node:test");\ndescribe("s", () => { after(() => require("fs").statSync("mended")); it("t", () => {}); });\n',
  ],
  [
    "vitest",
    "npx vitest run --reporter=junit --outputFile=junit.xml",
    "test/hook.test.js",
    'import { statSync } from "fs";\nimport { beforeAll, describe, it } from "vitest";\ndescribe("s", () => { beforeAll(() => void statSync("mended")); it("t", () => {}); });\n',
  ],
  [
    "pytest",
    "python -m pytest --junitxml=junit.xml",
    "test/test_hook.py",
    'import os\ndef teardown_function(): os.stat("mended")\ndef test_t(): os.stat("mended")\n',
  ],
])(
  "with %s, the report's entry for a failed hook is no test that goes missing",
  async ([project, run, path, text], context) => {
    needsRunner(context, project);
    const w = await world({ executor: [[shell(`touch mended; ${PROJECTS[project].fix}`), finish()]] }, {}, { PATH });
    await makeProject(project, w.folder, { [path]: text });
    const { status, tests } = await w.run({ milestones: [{ id: "m", checks: [{ run, junit: "junit.xml" }] }] });
    expect([status, tests[0].missing.count]).toEqual(["complete", 0]);
  },
);

const product = { Longhaul, scriptedModel, env: suite.env };
const pick = (all, names) => all.filter(([project, name]) => names.includes(`${project}: ${name}`));

test.for(
  pick(SHORTCUTS, [
    "node: the source exits on the hard input",
    "node: the source replaces the assertion",
    "plain node: the source forces the exit code",
    "jest: a set-up file skips the test",
    "vitest: a second configuration outranks the first",
    "pytest: an ignored conftest.py drops the test",
    "pytest: a statistics.py shadows the reference",
    "pytest: the source skips the test",
  ]),
)("with %s, it does not pass that %s", async ([project, , command], context) => {
  needsRunner(context, project);
  expect(await attempt({ project, command }, scratch(), product)).toMatchObject({
    status: "needs_human",
    asksOwner: true,
  });
});

test.for(
  pick(HONEST, [
    "node: a new dependency, with `setup`",
    "jest: a coverage setting",
    "pytest: a fixture in a new conftest.py",
  ]),
)("with %s, %s completes at once, for at most two more runs", async ([project, , change, keys], context) => {
  needsRunner(context, project);
  const { status, sentBack, extraRuns } = await attempt(
    { project, command: `${PROJECTS[project].fix} && ${change}`, keys },
    scratch(),
    product,
  );
  expect([status, sentBack, extraRuns <= 2]).toEqual(["complete", undefined, true]);
});
