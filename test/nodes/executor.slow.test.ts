import { expect, test } from "vitest";
import { call, finish, making, obliging, rawCall, rawReply, read, shell, write } from "../support/calls.js";
import { world } from "../support/world.js";

const once = { attempts: 1, replans: 0 };

test("broken replies are fed back or retried, and no tool runs on half its arguments", async () => {
  const half = '{"path":"half","content":"12';
  const w = await world({
    executor: [
      rawReply({ content: "" }, "stop"),
      { status: 200, body: { choices: [] } },
      rawReply({ tool_calls: [rawCall("a", "write_file", half)] }),
      rawReply({ tool_calls: [rawCall("a", "write_file", `${half}"}`)] }, "length"),
      call("write_file", { path: "half", content: 12 }),
      call("launch", {}),
      obliging,
    ],
  });

  expect((await w.run({ milestones: [making("m")] })).status).toBe("complete");
  w.model.assertFollowed();
  expect(w.has("half")).toBe(false);
  expect(
    w
      .asked("executor")
      .slice(2)
      .map(({ latest }) => latest),
  ).toEqual([
    expect.stringContaining("called no tool"),
    expect.stringContaining("not one complete JSON object"),
    expect.stringContaining("cut off"),
    expect.stringContaining("content: expected string"),
    expect.stringContaining('no tool "launch"'),
  ]);
});

test("finish_milestone does not count after a call that failed", async () => {
  const w = await world({ executor: [[write("m"), shell("false"), finish()], finish()] });
  await w.run({ milestones: [making("m")] });

  w.model.assertFollowed();
  expect(w.asked("executor")[1].latest).toContain("Not accepted");
});

test("a repeated command that changes the files each time is no loop, and ends at the milestone's steps", async () => {
  const w = await world({ executor: () => shell("echo x >> log") });
  const status = await w.run({ milestones: [making("m")], budget: { ...once, milestone_steps: 12 } });

  expect(status).toMatchObject({ steps: 12, reason: expect.stringContaining("used up its 12 steps") });
  expect(w.asked("executor").at(-1).body.messages.at(-1).content).toContain("1 step left");
});

test.for([
  ["one call with one result", read("a")],
  ["a reply with no call", "All done!"],
])("%s, for ever, fails each attempt after two warnings, and a hint gets it going", async ([, reply]) => {
  const w = await world(
    { executor: (request) => (request.text.includes("try writing m") ? obliging(request) : reply) },
    { a: "same" },
  );
  const status = await w.run({ milestones: [making("m")], budget: { replans: 0 } });

  expect(status).toMatchObject({ status: "needs_human", steps: 15, reason: expect.stringContaining("loop") });
  expect(w.asked("executor")[3].latest).toContain("repeating yourself");
  // The second attempt is told of the loop, and does not see its turns.
  expect(w.asked("executor")[5].body.messages).toMatchObject([{}, { content: expect.stringContaining("in a loop") }]);
  expect(w.asked("executor")[6].latest).not.toContain("repeating yourself");
  expect((await w.resume()).steps).toBe(15);
  await w.decide("answer", "try writing m");
  expect((await w.resume()).status).toBe("complete");
});
