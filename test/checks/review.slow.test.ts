import { expect, test } from "vitest";
import { call, finish, read, shell } from "../support/calls.js";
import { FIX, sums } from "../support/sums.js";

const verdict = (pass, reason) => call("submit_verdict", { pass, reason });

test("a review reads the whole diff with none of the executor's words, only after the checks, and can send the work back", async () => {
  const w = await sums([], {
    executor: [
      finish("CLAIM"),
      [shell("echo 'add() { echo 3; }' > src/add.sh"), finish("CLAIM")],
      [shell("echo 'add() { echo $(($1 + $2)); }' > src/add.sh"), finish("CLAIM")],
    ],
    judge: [
      [read("test/add.sh"), shell("rm -r src"), call("recall", { query: "claim" })],
      verdict(false, "It always says 3."),
      verdict(true, "It adds."),
    ],
  });
  const args = [
    "run",
    "--goal",
    "Add.",
    "--check",
    "sh check.sh",
    "--protect",
    "test/**",
    "--yes",
    "--review",
    "--name",
    w.name,
  ];
  expect((await w.cli(args)).exitCode).toBe(0);

  w.model.assertFollowed();
  const [first, second] = w.asked("judge");
  expect(first.body.tools.map((tool) => tool.function.name)).toEqual([
    "read_file",
    "list_files",
    "search_files",
    "submit_verdict",
  ]);
  expect([first.text, second.latest]).toEqual([
    expect.stringContaining("+add() { echo 3; }"),
    expect.stringMatching(/wrong sum.*There is no tool "shell"/s),
  ]);
  expect(
    w
      .asked("judge")
      .map(({ text }) => text)
      .join(),
  ).not.toContain("CLAIM");
  expect([w.told(2), await w.report()]).toEqual([
    expect.stringContaining("It always says 3."),
    expect.stringContaining("A review passed it, which is an opinion: It adds."),
  ]);
});

test("a review that never passes the work spends the job's attempts, and no more", async () => {
  const w = await sums([FIX], { judge: () => verdict(false, "No.") });
  const { status, reason } = await w.start({ review: true, budget: { attempts: 2, replans: 0 } });
  expect([status, reason, w.asked("judge").length]).toEqual([
    "needs_human",
    expect.stringContaining("the review sent it back"),
    2,
  ]);
});
