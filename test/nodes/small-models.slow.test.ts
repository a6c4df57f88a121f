import { expect, test } from "vitest";
import { call, finish, httpError, making, obliging, plan, rawReply, read, write } from "../support/calls.js";
import { world } from "../support/world.js";

/* Each case is something that SmolLM3-3B did. */

const milestones = [making("m")];
const owned = { goal: "Make the file m.", done_when: [{ file: "m" }], workspace: { protect: ["test"] } };
const writing = () => [write("m"), finish()];

test("after a reply without a call the next request insists on one, unless the provider refuses that", async () => {
  const refusal = httpError(400, "Thinking may not be enabled when tool_choice forces tool use.");
  const w = await world({ executor: ["I will.", read("m"), "I will.", refusal, "I will.", obliging] });
  expect((await w.run({ milestones })).status).toBe("complete");
  expect(w.model.requests.map(({ body }) => body.tool_choice ?? "-").join(" ")).toBe("- required - required - -");
});

test("a reply that rambled to the output limit is logged, and not shown to the model again", async () => {
  const w = await world({ executor: [rawReply({ content: "Here is the revised plan" }, "length"), obliging] });
  await w.run({ milestones });
  expect(w.model.requests[1].text).toMatch(/^(?!.*revised plan).*cut off/s);
  expect((await w.logs("reply"))[0].text).toBe("Here is the revised plan");
});

test("the planner is offered a plan for a small goal, and an executor that finishes at once is told to work", async () => {
  const copying = ({ text }) => {
    const [offered] = /^\[\{"id".*/m.exec(text) ?? [];
    return offered ? plan(JSON.parse(offered)) : "Let me think.";
  };
  const w = await world({ planner: copying, executor: [finish(), writing] }, { "settings.ini": "" });
  expect((await w.run(owned)).status).toBe("complete");
  expect(w.asked("planner")).toHaveLength(1);
  expect(w.asked("executor")[0].latest).toMatch(/Current milestone: work: Make the file m\..*holds:\nsettings.ini/s);
  expect(w.asked("executor").map(({ text }) => text.includes("Now do the work"))).toEqual([false, true]);
});

test("a planner that reads the same thing again is told so, and is not left to go on", async () => {
  const w = await world({ planner: () => read("a"), executor: writing }, { a: "text" });
  expect((await w.run(owned)).status).toBe("complete");
  expect(w.asked("planner").map(({ latest }) => latest.includes("seen that already"))).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
});

test.for([
  ["is proposed as one milestone", owned, "plan", 3],
  ["waits for a hint if nothing is known to be protected", { ...owned, workspace: {} }, "stuck", 6],
])("when the planner only talks, a goal with the owner's checks %s", async ([, keys, kind, replies]) => {
  const w = await world({ planner: () => "Let me think." });
  const { waiting } = await w.run({ ...keys, approve: ["plan"] });
  expect([waiting[0].kind, w.model.requests.length]).toEqual([kind, replies]);
});

test.for([
  [call("edit_file", { path: "a", old_text: "one", new_text: "one" }), "Nothing was changed"],
  [write("logs/", ""), "logs/ names a folder"],
  [read("a", { offset: 2 }), "a has only 1 line."],
  [call("search_files", { query: "a" }), "not at their names"],
])("a call that cannot do what it means says so: %j", async ([mistake, told]) => {
  const w = await world({ executor: [mistake, obliging] }, { a: "one\n" });
  await w.run({ milestones });
  expect(w.asked("executor")[1].latest).toContain(told);
});
