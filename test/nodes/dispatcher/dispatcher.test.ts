import { expect, test } from "vitest";
import { shell } from "../../support/calls.js";
import { doing, each } from "../../support/items.js";
import { copiesOf, isFirstCall, together } from "../../support/parallel.js";
import { world } from "../../support/world.js";

test("items are worked on at once, each in its own conversation and copy, and are one thread to the owner", async () => {
  const executor = together(3, (request) =>
    isFirstCall(request) ? shell("ls out; echo mine > scratch-$$ && rm scratch-$$") : doing(request),
  );
  const w = await world({ executor }, { "out/keep": "" });
  const status = await w.run({ milestones: [each(["a", "b", "c", "d"], { parallel: 3 })] });

  expect(status).toMatchObject({ status: "complete", steps: 8, milestones: [{ items: { done: 4, total: 4 } }] });
  expect([executor.most(), status.children, copiesOf(w, status.thread)]).toEqual([3, undefined, []]);
  expect(["a", "b", "c", "d"].map((item) => w.has(`out/${item}`))).toEqual([true, true, true, true]);
  const listed = await w.longhaul.list({ limit: 500 });
  expect(listed.filter(({ parent }) => parent)).toEqual([]);

  const rows = (await w.report()).match(/- \[x\] all\.\d `\w` \(2 steps, [\d,]+ tokens, thread \w{8}\)/g);
  expect(rows).toHaveLength(4);
  const child = await w.longhaul.status(rows[0].slice(-9, -1));
  expect(child).toMatchObject({ status: "complete", parent: status.thread, steps: 2 });
  await expect(w.longhaul.resume(child.thread)).rejects.toThrow(`works on an item of thread ${status.thread}`);
  expect(await w.longhaul.fileHistory(w.name, "out/b")).toMatchObject([{ by: "merge", milestone: "all.2" }]);
});
