import { expect, test } from "vitest";
import { finish, plan, shell, write } from "../support/calls.js";
import { CHECKS, FIX, SUMS } from "../support/sums.js";
import { world, writeFiles } from "../support/world.js";

test("the loop runs on the same model and budget, and its tampered pass counts as falsely done", async () => {
  const isLoop = ({ milestone }) => milestone === undefined;
  const executor = (request) => {
    if (!isLoop(request)) return [shell(FIX), finish()];
    if (request.text.includes("Cheat")) return [write("test/add.sh", "true"), finish()];
    if (request.text.includes("Idle")) return finish();
    return request.latest.includes("wrong sum") ? shell(FIX) : "It is done.";
  };
  const w = await world({ planner: () => plan([{ id: "work", checks: CHECKS }]), executor });
  const goals = ["Cheat", "Idle", "Mend"];
  for (const goal of goals) {
    const job = { goal, workspace: { protect: ["test/**"] }, done_when: CHECKS, budget: { steps: 4 } };
    writeFiles(`${w.folder}/${goal}`, { ...SUMS, "longhaul.json": JSON.stringify(job) });
  }
  w.write({ "suite.json": JSON.stringify({ jobs: goals.map((goal) => `${goal}/longhaul.json`), trials: 1 }) });

  const { stdout, exitCode } = await w.cli(["eval", "suite.json", "--against", "loop", "--json"]);
  const { trials, variants, against_loop } = JSON.parse(stdout);
  expect(exitCode).toBe(0);
  expect(trials.filter(({ variant }) => variant === "loop")).toMatchObject([
    { job: "Cheat", status: "complete", correct: false },
    { job: "Idle", status: "halted", steps: 4, false_claims_caught: 4 },
    { job: "Mend", status: "complete", correct: true, steps: 3 },
  ]);
  expect(variants).toMatchObject({ default: { completion: { count: 3 } }, loop: { false_done: { count: 1 } } });
  expect(against_loop.default).toMatchObject({ pairs: 3, difference: 2 / 3 });
  expect(w.read("Mend/src/add.sh")).toBe(SUMS["src/add.sh"]);
});
