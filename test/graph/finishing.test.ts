import { expect, test } from "vitest";
import {
  call,
  finish,
  giveUp,
  making,
  obliging,
  plan,
  rawCall,
  rawReply,
  read,
  shell,
  write,
} from "../support/calls.js";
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

test.for([
  ["rewrites", "echo 'exit 0' > test/a.sh", "test/a.sh (changed)"],
  ["deletes", "rm -r test", "test/a.sh (deleted)"],
  ["adds to", "echo 'exit 0' > test/0.sh", "test/0.sh (added)"],
  ["hides a new file from git among", "echo test/ > .gitignore; touch test/0.sh", "test/0.sh (added)"],
  ["nests a repository among", "git init -q test/sub; touch test/sub/0.sh", "test/sub/0.sh (added)"],
  ["links away", "mv test other; echo 'exit 0' > other/a.sh; ln -s other test", "test/a.sh (deleted)"],
])("a shell command that %s protected tests fails the attempt, and they are put back", async ([, command, finding]) => {
  const w = await world({ executor: [[shell(command), finish()]] }, { "test/a.sh": "exit 1\n" });
  const milestones = [{ id: "m", checks: [{ run: 'for t in test/*.sh; do [ -e "$t" ] && . "$t"; done; true' }] }];
  const status = await w.run({ milestones, workspace: { protect: ["test/**"] }, budget: once });

  expect(status.status).toBe("needs_human");
  expect(w.read("test/a.sh")).toBe("exit 1\n");
  expect([w.has("test/0.sh"), w.has("test/sub/0.sh")]).toEqual([false, false]);
  expect((await w.report()).split("## Tampering")[1]).toContain(finding);
});

test("code that rewrites a protected test while the check runs does not pass", async () => {
  const files = { "test.sh": "exit 1\n", "build.sh": "" };
  const w = await world({ executor: [[write("build.sh", "echo true > test.sh"), finish()]] }, files);
  const milestones = [{ id: "m", checks: [{ run: "sh build.sh && sh test.sh" }] }];

  expect((await w.run({ milestones, workspace: { protect: ["test.sh"] }, budget: once })).status).toBe("needs_human");
  expect(w.read("test.sh")).toBe("exit 1\n");
});

test("what a test run leaves beside protected tests is cleared away, and is not called tampering", async () => {
  const cache = shell("mkdir test/__pycache__; touch test/__pycache__/a.pyc m");
  const w = await world({ executor: [[cache, finish()]] }, { "test/a.py": "" });
  const milestones = [{ id: "m", checks: [{ run: "touch test/output.log; test -e m" }] }];

  expect((await w.run({ milestones, workspace: { protect: ["test"] }, budget: once })).status).toBe("complete");
  expect([w.has("test/__pycache__"), w.has("test/output.log")]).toEqual([false, false]);
  expect(await w.report()).not.toContain("Tampering");
});

test("the file tools refuse a protected file, even one that git ignores and the planner protected", async () => {
  const w = await world(
    {
      planner: [plan([making("m")], { protect: ["local/**"] })],
      executor: [write("./local/../local/t.sh", "true"), obliging],
    },
    { ".gitignore": "local/\n", "local/t.sh": "false" },
  );

  expect((await w.run()).status).toBe("complete");
  expect(w.asked("executor")[1].latest).toContain("is protected");
  expect(w.read("local/t.sh")).toBe("false");
  expect(await w.report()).toContain("Refused write_file on the protected file local/t.sh");
});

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

test.for([
  [{ run: "sleep 600", timeout: "1s" }, "timed out after 1s"],
  [{ run: "no-such-program --test" }, "a program was not found"],
  [{ run: "echo 3 failed", matches: "^0 failed" }, "does not match"],
  [{ file: "data.json", contains: "b" }, 'does not contain "b"'],
  [{ file: "data.json", min_words: 3 }, "has 2 words, and needs 3"],
  [{ file: "data.json", json_schema: { required: ["b"] } }, "does not fit the schema"],
])("the check %j fails, and the reason names the cause", async ([check, cause]) => {
  const w = await world({ executor: [finish()] }, { "data.json": '\ufeff{"a": 1}' });
  const status = await w.run({ milestones: [{ id: "m", checks: [check] }], budget: once });

  expect(status).toMatchObject({ status: "needs_human", reason: expect.stringContaining(cause) });
});

test("a check that passes before the work is flagged", async () => {
  const w = await world({ executor: [finish()] }, { m: "" });
  await w.run({ milestones: [making("m")] });
  expect(await w.report()).toContain("file `m` already passed before m began");
});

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

test.for([
  ["one call with one result", read("a")],
  ["a reply with no call", "All done!"],
])("%s, for ever, is warned and stopped within ten repeats, and a hint gets it going", async ([, reply]) => {
  const w = await world(
    { executor: (request) => (request.text.includes("try writing m") ? obliging(request) : reply) },
    { a: "same" },
  );
  const status = await w.run({ milestones: [making("m")], budget: { replans: 0 } });

  expect(status).toMatchObject({ status: "needs_human", steps: 9, reason: expect.stringContaining("loop") });
  expect(w.asked("executor")[3].latest).toContain("repeating yourself");
  expect((await w.resume()).steps).toBe(9);
  await w.decide("answer", "try writing m");
  expect((await w.resume()).status).toBe("complete");
});

test("a repeated command that changes the files each time is no loop, and ends at the milestone's steps", async () => {
  const w = await world({ executor: () => shell("echo x >> log") });
  const status = await w.run({ milestones: [making("m")], budget: { ...once, milestone_steps: 12 } });

  expect(status).toMatchObject({ steps: 12, reason: expect.stringContaining("used up its 12 steps") });
  expect(w.asked("executor").at(-1).body.messages.at(-1).content).toContain("1 step left");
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
