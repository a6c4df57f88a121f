import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { finish, making, write } from "../support/calls.js";
import { draft, example, OWED, send } from "../support/examples.js";
import { stopHelper } from "../support/helper.js";
import { world } from "../support/world.js";

/** It asks for all the calls of its milestone, again if one of them failed, and finishes in a reply of its own. */
const invoicing = ({ milestone, body, latest }) =>
  body.messages.length === 2 || /timed out/.test(latest)
    ? Object.entries(OWED).map(([customer, cents]) => (milestone === "draft" ? draft : send)(customer, cents))
    : finish();

test("under faults the invoice job recovers every time with no duplicate, and an unsafe tool's duplicates are counted", async () => {
  const w = await example("invoices", { executor: invoicing });
  w.write({ "suite.yaml": w.read("suite.yaml").replace("trials: 5", "trials: 3") });
  const safe = await w.cli(["eval", "suite.yaml", "--json"]);
  const { variants, trials } = JSON.parse(safe.stdout);
  expect([safe.exitCode, variants.default.recovery, variants.default.duplicates]).toEqual([
    0,
    { count: 3, of: 3, rate: 1 },
    { count: 0, of: 12, rate: 0 },
  ]);
  expect(new Set(trials.flatMap(({ faults }) => faults))).toEqual(
    new Set(["kill", "provider_error", "tool_timeout", "retry"]),
  );

  // Declared as a read, it goes round the ledger.
  const lying = w
    .read("longhaul.yaml")
    .replace(/send_invoice:.*?(?=\n {6}check_drafts)/s, "send_invoice: { effect: read }");
  w.write({
    "longhaul.yaml": `${lying.replace(/^budget.*/m, "")}budget: { attempts: 1, replans: 0 }`,
    "suite.yaml": w.read("suite.yaml").replace("trials: 3", "trials: 1"),
  });
  const { exitCode, stdout } = await w.cli(["eval", "suite.yaml"]);
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/FAILED default: duplicates is [1-9]/)]);
  expect(w.has("ledger.jsonl")).toBe(false);
});

test("faults are refused for a job with actions, unless its tools are said to be test doubles", async () => {
  const w = await example("invoices", {});
  w.write({ "suite.yaml": w.read("suite.yaml").replace("test_doubles: true", "") });
  const { exitCode, stderr } = await w.cli(["eval", "suite.yaml"]);
  expect([exitCode, stderr, w.model.requests]).toEqual([2, expect.stringContaining("test_doubles: true"), []]);
});

test("two models are compared by a hidden grade, under one budget, and a suite that ran out goes on where it stopped", async () => {
  const executor = ({ body }) =>
    body.model === "good" && body.messages.length === 2 ? finish() : [write("m", body.model), finish()];
  const w = await world({ executor }, { "job.json": JSON.stringify({ goal: "Make m.", milestones: [making("m")] }) });
  const model = (name) => ({ models: { default: { model: name } } });
  const jobs = [{ file: "job.json", grade: [{ file: "m", contains: "good" }, { run: "test ! -e suite.json" }] }];
  const evaluate = async (steps) => {
    w.write({
      "suite.json": JSON.stringify({
        jobs,
        trials: 2,
        variants: { good: model("good"), poor: model("poor") },
        budget: { steps },
        require: { completion: "100%" },
      }),
    });
    const { exitCode, stdout } = await w.cli(["eval", "suite.json", "--json"]);
    return { exitCode, calls: w.model.requests.length, ...JSON.parse(stdout) };
  };

  expect(await evaluate(4)).toMatchObject({ exitCode: 4, calls: 4, finished: false, trials: { length: 2 } });
  expect(await evaluate(10)).toMatchObject({
    ...{ exitCode: 1, calls: 6, unmet: ["poor: completion is 0%, and must be at least 100%"] },
    variants: {
      good: { completion: { rate: 1 }, false_claims_caught: 2, recovery: { rate: null }, cost: null },
      poor: { completion: { rate: 0 }, false_done: { count: 2 } },
    },
  });
  expect(w.has("m")).toBe(false);
});

test.each([
  ["a worktree of it", "tree", "home"],
  ["beside it, and Longhaul's home is in it", "plain", "work/home"],
])("a trial makes no branch in the user's repository when the job is %s", async (_, place, home) => {
  const w = await world({ executor: [[write("m", ""), finish()]] });
  const sh = async (command) => (await execa("sh", ["-c", command], { cwd: w.folder })).stdout;
  await sh("git init -q && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m start");
  await sh("git worktree add -q ../tree");
  w.write({
    [`../${place}/job.json`]: JSON.stringify({
      goal: "Make m.",
      workspace: { isolation: "copy" },
      milestones: [making("m")],
    }),
    [`../${place}/suite.json`]: JSON.stringify({
      jobs: [{ file: "job.json" }],
      trials: 1,
      require: { completion: "100%" },
    }),
  });
  onTestFinished(() => stopHelper(join(w.root, home)));
  const before = await sh("git for-each-ref");
  const { exitCode } = await w.cli(["eval", `../${place}/suite.json`], { env: { LONGHAUL_HOME: join(w.root, home) } });
  expect([exitCode, await sh("git for-each-ref")]).toEqual([0, before]);
});
