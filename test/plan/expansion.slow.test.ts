import { expect, test } from "vitest";
import { finish, giveUp, making, obliging, plan, write } from "../support/calls.js";
import { world } from "../support/world.js";

const itemOf = ({ text }) => /^Current milestone: [^:]+: Do (.*)$/m.exec(text)[1];
const each = (for_each, more) => ({
  id: "all",
  title: "Do {item}",
  for_each,
  checks: [{ file: "out/{stem}" }],
  ...more,
});
const doing = (request) => [write(`out/${itemOf(request)}`), finish(`Did ${itemOf(request)}`)];

test("a coarse milestone is planned when it is reached, from the files as they then are, and collapses when done", async () => {
  const big = making("big", { expand: true, checks: [{ file: "last" }] });
  const w = await world({
    planner: [
      plan([making("first"), big]),
      plan([making("first")]),
      plan([making("part"), each(["x", "y"])]),
      plan([making("last")]),
    ],
    executor: (request) => (request.milestone.startsWith("all.") ? doing(request) : obliging(request)),
  });
  const status = await w.run({ budget: { steps: 100, deadline: "2099-01-01" } });

  const [, expanding, again, repairing] = w.asked("planner");
  expect(expanding.text).toMatch(
    /only the steps of big.*Its share of the budget is 99 steps.*until 20.*holds:\nfirst/s,
  );
  expect(again.latest).toContain('"first" is used twice');
  expect(repairing.text).toContain("last does not exist");
  expect(w.asked("executor").map(({ milestone }) => milestone)).toEqual(["first", "part", "all.1", "all.2", "last"]);
  expect(w.asked("executor")[2].text).toContain(
    "- [ ] big: Make big\n  - [x] part: Make part (Done.)\n  - [ ] all: Do {item}\n    - [ ] all.1: Do x",
  );
  expect([status.status, status.milestones.map(({ id }) => id)]).toEqual(["complete", ["first", "big"]]);
  w.model.assertFollowed();
});

test("expansion ends at a depth of three, and a failure in the depths replans only its own branch", async () => {
  const coarse = (id) => making(id, { expand: true, checks: [{ file: "leaf" }] });
  const w = await world({
    planner: [...["b", "c", "d"].map((id) => plan([coarse(id)])), plan([making("wrong")]), plan([making("leaf")])],
    executor: [giveUp("Not this way."), obliging, obliging],
  });
  const { status, milestones } = await w.run({ milestones: [coarse("a"), making("after")] });
  expect(w.asked("planner")[3].latest).toContain("as deep as it may be");
  expect(w.asked("planner")[4].text).toMatch(
    /only the steps of c.*unfinished milestones and their checks:\n- wrong: [^\n]*\n\n/s,
  );
  expect([status, milestones.map(({ id }) => id)]).toEqual(["complete", ["a", "after"]]);
});

test("a branch that overruns its share of the budget is planned anew, so that its sibling is not starved", async () => {
  const coarse = (id) => making(id, { expand: true, checks: [{ file: "one" }] });
  const dawdle = Array.from({ length: 6 }, (_, index) => write("draft", String(index)));
  const w = await world({
    planner: [plan([making("one"), making("two"), making("three")]), plan([making("quick")]), plan([making("other")])],
    executor: [...dawdle, obliging, obliging, obliging],
  });
  expect((await w.run({ milestones: [coarse("a"), coarse("b")], budget: { steps: 12 } })).status).toBe("complete");
  expect(w.asked("planner").map(({ text }) => /share of the budget is (\d+) steps/.exec(text)[1])).toEqual([
    "6",
    "3",
    "4",
  ]);
  expect([w.has("one"), w.has("two")]).toEqual([true, false]);
});
