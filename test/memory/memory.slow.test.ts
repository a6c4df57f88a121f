import { expect, test } from "vitest";
import { call, making, obliging, read } from "../support/calls.js";
import { world } from "../support/world.js";

const recall = (query) => call("recall", { query });
const milestones = [making("m")];
const lastResult = (w) => w.asked("executor").at(-1).latest;

test("recall finds what compaction removed, among much that shares its common words", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 30 }, (_, index) => [`f${index}`, `The gateway log ${index}. `.repeat(40)]),
  );
  files.f3 = `${"padding ".repeat(100)}\nconf/staging-gateway.toml:\nlistening=48213\n${"padding ".repeat(100)}`;
  const reads = Object.keys(files).map((path) => read(path));
  const w = await world(
    { executor: [...reads, recall("Where does the staging gateway listen? ' & !"), obliging] },
    files,
  );
  await w.run({ milestones, context: { max_tokens: 4000 } });
  expect(w.asked("executor").at(-2).text).not.toContain("48213");
  expect(lastResult(w).split("[result of")[1]).toContain("listening=48213");
});
