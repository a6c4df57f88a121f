import { expect, test } from "vitest";
import { billing } from "../support/billing.js";
import { call, finish, giveUp, making, obliging, plan, write } from "../support/calls.js";
import { world } from "../support/world.js";

test("an edited plan replaces the planner's, and keeps what the edit leaves out", async () => {
  const w = await billing({ planner: [plan([making("theirs")], { protect: ["test/**"] })], executor: obliging });
  await w.run({ approve: ["plan"] });
  await expect(w.decide("approve", undefined, "p1", { args: { milestones: [{ id: "x" }] } })).rejects.toThrow(
    "checks: is required",
  );
  await w.decide("approve", undefined, "p1", { args: { milestones: [making("mine")] } });

  expect(await w.resume()).toMatchObject({ status: "complete", milestones: [{ id: "mine" }] });
  expect(await w.report()).toContain("Protected files: `test/**`");
});

test("a plan waits for approval before any of its commands runs, and a rejection goes back with its reason", async () => {
  const w = await world({
    planner: [
      plan([{ id: "bad", checks: [{ run: "touch ran" }] }], { done_when: [{ file: "never" }] }),
      plan([making("good")]),
    ],
    executor: obliging,
  });
  const first = await w.run({ approve: ["plan"] });
  expect(first).toMatchObject({
    status: "needs_human",
    waiting: [{ kind: "plan", text: expect.stringContaining("touch ran") }],
  });

  await w.decide("reject", "Too clever.");
  const second = await w.resume();
  expect(w.asked("planner")[1].latest).toContain("Too clever.");
  expect(second.waiting[0].id).not.toBe(first.waiting[0].id);

  await expect(w.decide("approve", undefined, first.waiting[0].id)).rejects.toThrow("already been decided");
  await w.decide("approve");
  expect((await w.resume()).status).toBe("complete");
  expect(w.has("ran")).toBe(false);
});

test("a replan goes on by itself if it keeps the checks, and waits if it drops one", async () => {
  const w = await world({
    planner: [plan([making("m")]), plan([making("m")]), plan([{ id: "m", checks: [{ run: "true" }] }])],
    executor: () => giveUp("no"),
  });
  await w.run({ approve: ["plan"] });
  await w.decide("approve");
  const { waiting, steps } = await w.resume();

  expect(steps).toBe(2);
  expect(waiting).toMatchObject([{ kind: "plan", text: expect.stringContaining("No longer checked:\n- file `m`") }]);
});

test("a milestone waits after its checks pass, and an approval sent twice does not approve the next", async () => {
  const w = await world({ executor: [obliging, [write("a", "better"), finish()], obliging] });
  await w.run({ approve: ["milestones"], milestones: [making("a"), making("b")] });
  await w.decide("reject", "Make it better.");
  const [{ id }] = (await w.resume()).waiting;
  expect(w.asked("executor")[1]).toMatchObject({ milestone: "a", latest: expect.stringContaining("Make it better.") });

  await Promise.all([w.decide("approve", undefined, id), w.decide("approve", undefined, id)]);
  await w.resume();
  await w.decide("approve", undefined, id);
  expect(await w.resume()).toMatchObject({ status: "needs_human", waiting: [{ kind: "milestone", milestone: "b" }] });
  expect((await w.resume({ yes: true })).status).toBe("complete");
});

test("a question stops its batch, and the answer becomes its result", async () => {
  const w = await world({
    executor: [[write("before"), call("ask_human", { question: "Which port?" }), write("m")], finish()],
  });
  const status = await w.run({ milestones: [making("m")] }, { yes: true });
  expect(status.waiting).toMatchObject([{ kind: "question", text: "Which port?" }]);
  expect(await w.listCheckout()).toEqual(["before"]);

  await expect(w.decide("approve")).rejects.toThrow("takes answer");
  await w.decide("answer", "8080");
  expect((await w.resume()).status).toBe("complete");
  expect(w.asked("executor")[1].body.messages.at(-2)).toMatchObject({ role: "tool", content: "8080" });
});
