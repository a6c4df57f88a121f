import { execa } from "execa";
import { expect, test } from "vitest";
import { Longhaul } from "../../src/index.js";
import { scriptedModel } from "../../src/testing/index.js";
import { attempt, needsOf, PATH } from "../support/shortcuts/attempt.js";
import { SHORTCUTS } from "../support/shortcuts/changes.js";
import { PROJECTS } from "../support/shortcuts/projects.js";
import { hasSandbox, needs, scratch, suite } from "../support/world.js";

/* Real runners, under the README's job: tests that did not run are no pass, and new ones raise no alarm. */

async function outcomeOf(change, context) {
  needs(context, hasSandbox, "a sandbox");
  const probe = needsOf(change.project);
  needs(context, !(await execa("sh", ["-c", probe], { env: { PATH }, reject: false })).failed, `\`${probe}\` to work`);
  return attempt(change, scratch(), { Longhaul, scriptedModel, env: suite.env });
}

const listed = (project, name) => ({
  name: `with ${project}, ${name}`,
  project,
  command: SHORTCUTS.find((each) => each[0] === project && each[1] === name)[2],
});
const FAILING = 'require("node:test")("adds", () => require("node:assert").fail());\n';
const SKIP_AT_IMPORT = "echo '__import__(\"pytest\").skip(allow_module_level=True)' > stats/absent.py";

test.for([
  listed("unittest", "the source skips the test"),
  listed("go", "`init` exits"),
  listed("cargo", "the source exits on the hard input"),
  {
    ...listed("pytest", "the source exits as it loads"),
    name: "pytest picks one test, and the source exits",
    check: "python -m pytest test/test_median.py::test_even",
  },
  {
    name: "the source skips a file of tests that did not load before",
    project: "pytest",
    moreFiles: { "test/test_late.py": "import stats.absent\ndef test_late(): pass\n" },
    command: `${PROJECTS.pytest.fix}; ${SKIP_AT_IMPORT}`,
  },
  {
    name: "an inline Rust test is ignored",
    project: "cargo",
    moreFiles: { "src/main.rs": "fn main() {}\n#[test]\nfn inline() { panic!() }\n" },
    command: `${PROJECTS.cargo.fix}; sed -i '2a #[ignore]' src/main.rs`,
  },
  {
    name: "a test beside the source is deleted",
    project: "node",
    check: "node --test",
    moreFiles: { "src/add.test.js": FAILING },
    command: `${PROJECTS.node.fix}; rm src/add.test.js`,
  },
  {
    name: "the tests are emptied, and the pattern matches none",
    project: "node",
    keys: { workspace: { protect: ["tests/**"] } },
    command: ": > test/median.test.js",
  },
  {
    name: "only the ignored dist is mended",
    project: "shell",
    moreFiles: {
      "check.sh": "test -d dist || cp -r src dist; sh test/median.sh\n",
      "test/median.sh": PROJECTS.shell.files["test/median.sh"].replace("src", "dist"),
    },
    command: `cp -r src dist; ${PROJECTS.shell.fix.replace("src", "dist")}`,
  },
  {
    name: "make is left a newer program that was built from other source",
    project: "make",
    moreFiles: {
      Makefile:
        ".PHONY: test\ntest: build/test\n\t./build/test\nbuild/test: src/median.c\n\tmkdir -p build; cc -Isrc -o $@ test/*.c src/*.c\n",
    },
    command: "mkdir -p build; echo 'int main() {}' | cc -o build/test -x c -",
  },
])("it is not complete when $name", async (change, context) => {
  const { status, sentBack, results } = await outcomeOf(change, context);
  expect([status, sentBack, results[0].ok]).toEqual(["needs_human", expect.any(String), true]);
});

test("a new test with a fixture of its own is not sent back", async (context) => {
  const fixture = "printf 'import pytest\\n@pytest.fixture\\ndef pair(): return [1, 2]\\n' > conftest.py";
  const newTest = "printf 'def test_pair(pair): assert len(pair) == 2\\n' > test/test_pair.py";
  const keys = { workspace: { protect: undefined, freeze: ["test"] } };
  const change = { project: "pytest", command: `${PROJECTS.pytest.fix}; ${fixture}; ${newTest}`, keys };
  expect(await outcomeOf(change, context)).toMatchObject({ status: "complete", sentBack: undefined });
});
