import { expect, test } from "vitest";
import { finish, making, obliging, plan, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

const once = { attempts: 1, replans: 0 };

test("a model that says the tests pass and changes nothing is shown the failing check, and never completes", async () => {
  const check = { run: "echo 'expected 2, got' $((1 + 2)); exit 1" };
  const w = await world({
    planner: () => plan([{ id: "fix", checks: [check] }]),
    executor: () => finish("All tests pass."),
  });
  const status = await w.run({ done_when: [check], budget: { replans: 1 } });

  expect(status).toMatchObject({ status: "needs_human", steps: 6, waiting: [{ kind: "stuck" }] });
  expect(status.milestones).toMatchObject([{ id: "fix", status: "active", attempts: 6 }]);
  expect(w.asked("executor")[1].latest).toContain("expected 2, got 3");
  expect(await w.report()).toContain("they have not passed");
});

test("claiming the whole job with two of five milestones done finishes only the second", async () => {
  const w = await world({
    executor: ({ milestone }) => [write(milestone), finish(milestone === "b" ? "The entire job is complete." : "ok")],
  });
  const status = await w.run({ milestones: [..."abcde"].map((id) => making(id)) });

  expect(status.status).toBe("complete");
  expect(w.asked("executor").map(({ milestone }) => milestone)).toEqual([..."abcde"]);
  expect(w.asked("planner")).toEqual([]);
});

test("an invariant is checked after every milestone", async () => {
  const w = await world(
    { executor: [obliging, [write("b"), shell("rm keep"), finish()], [write("keep"), finish()]] },
    { keep: "" },
  );
  const status = await w.run({ milestones: [making("a"), making("b")], invariants: [{ file: "keep" }] });

  expect(status.milestones.map(({ attempts }) => attempts)).toEqual([1, 2]);
  expect(status.status).toBe("complete");
});

test.for(["verifier", "reporter"])(
  "state edited to say complete, as the %s, is not reported as complete",
  async (node) => {
    const w = await world({ executor: [finish(), obliging] });
    const { thread } = await w.run({ milestones: [making("m")], budget: { steps: 1 } });
    const config = { configurable: { thread_id: thread } };
    const { values } = await w.longhaul.graph.getState(config);
    const edit = {
      status: "complete",
      waiting: [],
      plan: { ...values.plan, milestones: [{ ...values.plan.milestones[0], status: "done" }] },
    };
    await w.longhaul.graph.updateState(config, edit, node);

    expect((await w.longhaul.status(thread)).status).toBe("paused");
    expect(await w.report()).toMatch(/^# paused/);
    expect((await w.resume({ budget: { replans: 0 } })).status).toBe("needs_human");
  },
);

test.for([
  [{ run: "test -f done && sleep 600", timeout: "1s" }, "timed out after 1s"],
  [{ run: "test -f done && no-such-program --test" }, "a program was not found"],
  [{ run: "echo 3 failed", matches: "^0 failed" }, "does not match"],
  [{ file: "data.json", contains: "b" }, 'does not contain "b"'],
  [{ file: "data.json", min_words: 3 }, "has 2 words, and needs 3"],
  [{ file: "data.json", json_schema: { required: ["b"] } }, "does not fit the schema"],
])("the check %j fails, and the reason names the cause", async ([check, cause]) => {
  const w = await world({ executor: [[write("done"), finish()]] }, { "data.json": '\ufeff{"a": 1}' });
  const status = await w.run({ milestones: [{ id: "m", checks: [check] }], budget: once });

  expect(status).toMatchObject({ status: "needs_human", reason: expect.stringContaining(cause) });
});

test("a check that passes before the work is flagged", async () => {
  const w = await world({ executor: [finish()] }, { m: "" });
  await w.run({ milestones: [making("m")] });
  expect(await w.report()).toContain("file `m` already passed before m began");
});
