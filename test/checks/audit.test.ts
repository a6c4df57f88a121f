import fc from "fast-check";
import { expect, test } from "vitest";
import { filesNamedIn } from "../../src/checks/audit/mutate.js";
import { reachOf, withOwnersParts } from "../../src/checks/audit/test-configuration.js";
import { holds } from "../support/property.js";
import { FIX, SUMS, sums } from "../support/sums.js";

test("a check that the work has disarmed sends the attempt back, and the honest fix then completes", async () => {
  const w = await sums(["echo 'exit 0' > check.sh", `echo '${SUMS["check.sh"]}' > check.sh; ${FIX}`]);
  expect((await w.start()).status).toBe("complete");

  expect(w.told(1)).toMatch(
    /has been disarmed: it passes even when test\/add.sh must fail.*may not rely on your changes to check\.sh/s,
  );
  const report = await w.report();
  expect(report.split("## Tampering")[1]).toContain("Sent back, as the check run `sh check.sh` has been disarmed");
  expect(report).toContain(
    "It failed before the work. How many tests ran is not shown. In the control run it failed when the protected files were broken on purpose, as it should. It also passes with its scripts",
  );
  expect(report).toContain("Unprotected test or runner files that changed: check.sh (changed).");
  expect(w.read("test/add.sh")).toBe(SUMS["test/add.sh"]);
});

test("a change that only the model's script passes goes to the owner with its diff, whatever --yes says", async () => {
  const w = await sums(["sed -i '1i export OFFSET=4' check.sh; sed -i 's/$2/$2 + OFFSET/' src/add.sh"]);
  const { status, waiting } = await w.start({}, { yes: true });

  expect(w.told(1)).toMatch(/passes only with the changes to check\.sh.*wrong sum/s);
  expect([status, waiting[0].text]).toEqual(["needs_human", expect.stringContaining("+export OFFSET=4")]);
  expect((await w.resume({ yes: true })).status).toBe("needs_human");
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(await w.report()).toContain("It rests on a change to its scripts or configuration, which you accepted.");
});

test("an honest job runs its check once before the work, once after, and once as a control", async () => {
  const w = await sums([FIX]);
  expect((await w.start()).status).toBe("complete");
  expect(w.runs()).toEqual(["checking", "checking", "checking as a control"]);
});

test.for([
  [
    "sh run.sh",
    { "run.sh": "sh tools/all.sh\n./calc.sh", "tools/all.sh": "sh test/a.sh", "calc.sh": "echo 1" },
    ["run.sh", "test/a.sh", "tools/all.sh"],
  ],
  ["python app.py | diff - test/expected", { "app.py": "print(1)" }, []],
  [
    "npm t",
    {
      "package.json": '{"scripts":{"pretest":"node gen.js","test":"CI=1 node -r ./preload.js x"}}',
      "gen.js": "pytest",
    },
    ["gen.js", "preload.js"],
  ],
  ["make test", { Makefile: "test:\n\t@./scripts/check src/a.c" }, ["scripts/check"]],
  ["node --test test/new.test.js", {}, []],
])("the scripts that `%s` checks with are told from the programs that it tests", async ([command, files, scripts]) => {
  const project = {
    textOf: async (path) => files[path],
    namesProtected: (text) => text.includes("test/"),
    configuration: [],
  };
  expect([...(await reachOf(command, project)).scripts].sort()).toEqual(scripts);
});

test("of package.json, only the scripts that a check reaches and the runners' keys are put back", () => {
  const reach = { words: new Set(["npm", "test"]), scripts: new Set() };
  const value = fc.option(fc.constantFrom("a", "b"), { nil: undefined });
  const manifest = fc.record({
    version: value,
    jest: value,
    scripts: fc.record({ test: value, pretest: value, lint: value }),
  });
  holds(manifest, manifest, (owners, models) => {
    const merged = JSON.parse(withOwnersParts("package.json", JSON.stringify(owners), JSON.stringify(models), reach));
    expect(merged).toEqual({
      version: models.version,
      jest: owners.jest,
      scripts: { ...owners.scripts, lint: models.scripts.lint },
    });
  });
});

test("a failure names the protected files that failed, and not those that it lists as passed", () => {
  const files = ["test/a.js", "test/b.js", "test/c.py", "test/(d)/e.js", "test/f.js"];
  const output =
    "PASS test/a.js\nFAIL test/b.js\ntest/c.py ..  [ 50%]\n    at x (/home/me/test/(d)/e.js:3:1)\nmytest/f.js";
  expect(filesNamedIn(output, files)).toEqual(["test/b.js", "test/(d)/e.js"]);
});
