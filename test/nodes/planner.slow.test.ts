import { expect, test } from "vitest";
import { finish, giveUp, making, obliging, plan, read, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

test("when the owner's done_when fails, a repair is planned and finished milestones do not run again", async () => {
  const w = await world({ planner: [plan([making("a")]), plan([making("a"), making("repair")])], executor: obliging });
  const status = await w.run({ done_when: [{ file: "repair" }] });

  expect(status.status).toBe("complete");
  expect(w.asked("planner")[1].text).toContain("repair does not exist");
  expect(w.asked("executor").map(({ milestone }) => milestone)).toEqual(["a", "repair"]);
});

test.for(["owner", "planner"])("a replan cannot drop or weaken the %s's done_when", async (author) => {
  const hard = [{ file: "never" }];
  const w = await world({
    planner: [
      plan([making("a")], { done_when: author === "planner" ? hard : [] }),
      plan([making("b")], { done_when: [{ run: "true" }] }),
    ],
    executor: obliging,
  });
  const status = await w.run({ done_when: author === "owner" ? hard : [], budget: { replans: 1 } });

  expect(status).toMatchObject({ status: "needs_human", reason: expect.stringContaining("file `never` failed") });
  expect(await w.report()).toContain(`These are the ${author}'s checks`);
});

test("a replan starts from the last verified files, with the dead end on record", async () => {
  const w = await world({
    planner: [plan([making("a"), making("b")]), plan([making("b", { instructions: "Use the other way." })])],
    executor: [obliging, [write("junk"), shell("rm a"), giveUp("the regex way cannot work")], obliging],
  });

  expect((await w.run()).status).toBe("complete");
  expect([w.has("a"), w.has("junk")]).toEqual([true, false]);
  expect(w.asked("planner")[1].text).toContain("the regex way cannot work");
  const { text } = w.asked("executor")[2];
  expect(text.split("# Dead ends")[1]).toContain("the regex way cannot work");
  expect(text).not.toContain("write_file `junk`");
});

test("a plan with an unknown tool, or a milestone with no check, goes back to the planner before anything runs", async () => {
  const w = await world({
    planner: [
      plan([making("m", { tools: ["deploy_rocket"], checks: [{ run: "touch ran" }] })]),
      plan([{ id: "m", title: "Unchecked", checks: [] }]),
      plan([making("m", { tools: ["write_file"] })]),
    ],
    executor: [shell("touch ran"), obliging],
  });

  expect((await w.run()).status).toBe("complete");
  expect(w.asked("planner")[1].latest).toContain('"deploy_rocket", which does not exist');
  expect(w.asked("planner")[2].latest).toContain("at least one check");
  expect(w.has("ran")).toBe(false);
});

test("the planner sees the real files, and can read but not change them", async () => {
  const w = await world(
    { planner: [[read("src/a.js"), write("oops")], plan([making("m")])], executor: obliging },
    { "src/a.js": "the secret is in here" },
  );
  await w.run();

  expect(w.asked("planner")[0].text).toContain("src/a.js");
  expect(w.asked("planner")[1].latest).toContain("the secret is in here");
  expect(w.has("oops")).toBe(false);
});

test("a planner that never plans ends with a person, and a hint gets it going", async () => {
  const w = await world({
    planner: ({ text }) => (text.includes("one milestone will do") ? plan([making("m")]) : "Let me think."),
    executor: obliging,
  });
  expect(await w.run()).toMatchObject({ status: "needs_human", waiting: [{ kind: "stuck" }] });
  await w.decide("answer", "one milestone will do");
  expect((await w.resume()).status).toBe("complete");
});

test("a milestone listed twice is merged, a double check is split, and giving up beside finishing leaves it to the checks", async () => {
  const w = await world({
    planner: [plan([making("m"), { id: "m", checks: [{ run: "true", file: "other" }] }])],
    executor: [
      [write("m"), finish(), giveUp("unsure")],
      [write("other"), finish()],
    ],
  });

  expect(await w.run()).toMatchObject({ status: "complete", milestones: [{ id: "m", title: "Make m", attempts: 2 }] });
  w.model.assertFollowed();
});
