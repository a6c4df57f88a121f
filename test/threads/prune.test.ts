import { execa } from "execa";
import { expect, test } from "vitest";
import { giveUp, making, obliging, plan, write } from "../support/calls.js";
import { scratch, world } from "../support/world.js";

test("prune keeps the snapshot that a restore's recovery command names", async () => {
  const w = await world({
    planner: [plan([making("m")])],
    executor: [write("draft", "hours of work"), giveUp("undo"), obliging],
  });
  await w.run({ milestones: [making("m")] });
  const [, command] = /Files put back.*?`(git --git-dir .*?)`/s.exec(await w.report());
  expect(await w.longhaul.prune(w.name, { keep: 1 })).toMatchObject([{ snapshots_thinned: true }]);

  const { stdout } = await execa("sh", ["-c", `${command} && tar -xOf rescued.tar draft`], { cwd: scratch() });
  expect(stdout).toBe("hours of work");
});
