import { expect, test } from "vitest";
import { configuresRunner } from "../../src/checks/audit/test-configuration.js";

test.for([
  "vitest.workspace.ts",
  "vitest.projects.json",
  "packages/a/vitest.config.mts",
  "jest.setup.js",
  ".mocharc.yml",
  "tests/conftest.py",
  "Taskfile.yaml",
  ".cargo/config.toml",
  "src/__mocks__/fs.js",
])("%s is test configuration, also when the work adds it", (path) => {
  expect(configuresRunner(path, true)).toBe(true);
});

test("a file that only shadows a Python module counts when it is new, and a tsconfig.json when it is not", () => {
  const counted = (isNew) => ["json.py", "tsconfig.json", "src/sum.js"].filter((path) => configuresRunner(path, isNew));
  expect(counted(true)).toEqual(["json.py"]);
  expect(counted(false)).toEqual(["tsconfig.json"]);
});
