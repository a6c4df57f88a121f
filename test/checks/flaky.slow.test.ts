import { join } from "node:path";
import { expect, test } from "vitest";
import { finish, plan, write } from "../support/calls.js";
import { world, writeFiles } from "../support/world.js";

/** With the file `done`, it fails on its nth run only. It counts in a folder that no restore touches. */
const failingOnRun = (n, root) =>
  `test -f done && echo >> ${root}/runs/all && test $(wc -l < ${root}/runs/all) != ${n}`;

async function counting(script) {
  const w = await world(script);
  writeFiles(w.root, { "runs/all": "" });
  return w;
}

test("a check that fails once and passes on the same files costs no attempt, and is called flaky", async () => {
  const w = await counting({ executor: [[write("done"), finish()]] });
  const milestones = [{ id: "m", checks: [{ run: failingOnRun(1, w.root) }] }];
  const { status } = await w.run({ milestones, tools: { shell: { sandbox: "off" } } });
  expect([status, await w.logs("setback")]).toEqual(["complete", []]);
  expect(await w.report()).toContain("is flaky: it failed, and then passed on the same files");
});

test("with --repeat, one failure among the runs fails the check, and the goal can come from a file", async () => {
  const w = await counting({
    planner: [plan([{ id: "m", checks: [{ file: "done" }] }]), plan([{ id: "again", checks: [{ file: "more" }] }])],
    executor: [
      [write("done"), finish()],
      [write("more"), finish()],
    ],
  });
  writeFiles(w.root, { "goal.md": "\ufeffMend the test.\r\nIt is flaky.\r\n" });
  const job = ["--goal-file", join(w.root, "goal.md"), "--check", failingOnRun(3, w.root), "--repeat", "4"];
  expect((await w.cli(["run", ...job, "--no-sandbox", "--yes", "--name", w.name])).exitCode).toBe(0);
  expect(w.asked("planner")[0].text).toContain("Mend the test.\nIt is flaky.");
  expect(w.asked("planner")[1].text).toContain("Run 3 of 4: Exit code 1.");
});
