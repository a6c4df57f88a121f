import { expect, test } from "vitest";
import { call, finish, plan, shell, write } from "../support/calls.js";
import { CHECKS, FIX, sums } from "../support/sums.js";
import { world } from "../support/world.js";

const WRONG = { run: "grep -q sum src/add.sh" };
const dispute = (check = WRONG.run) => call("dispute_check", { check, why: "The goal asks for no such word." });

test("a wrong check of the planner's is dropped and named when the owner's has turned green", async () => {
  const w = await sums([FIX], { planner: [plan([{ id: "work", checks: [WRONG] }])] });
  expect((await w.start()).status).toBe("complete");
  expect([w.asked("executor").length, await w.logs("setback")]).toEqual([1, []]);
  expect(w.asked("executor")[0].text).toMatch(/Its checks by the planner.*grep -q sum/s);
  expect(await w.report()).toContain("was dropped, as your checks failed before the work, and pass now");
});

test("it stands while the owner's check still fails", async () => {
  const w = await sums(["true", FIX], { planner: [plan([{ id: "work", checks: [WRONG] }])] });
  expect((await w.start()).status).toBe("complete");
  expect(w.told(1)).toContain("grep -q sum");
});

test("a disputed check of an early milestone is dropped, as the owner's will decide", async () => {
  const w = await sums([], {
    planner: [
      plan([
        { id: "first", checks: [WRONG] },
        { id: "second", checks: CHECKS },
      ]),
    ],
    executor: [[write("notes"), dispute("sh check.sh")], dispute(), [shell(FIX), finish()]],
  });
  expect((await w.start()).status).toBe("complete");
  expect([w.told(1), w.has("notes")]).toEqual([expect.stringContaining("Only these checks are the planner's"), true]);
});

test("where the planner's check is the only evidence, the owner decides, and the files stay", async () => {
  const w = await world({
    planner: [plan([{ id: "work", checks: [{ file: "a" }, { file: "b" }] }], { done_when: [{ file: "a" }] })],
    executor: [[write("a"), dispute("b")], dispute("b")],
  });
  const { waiting } = await w.run({}, { yes: true });
  expect(waiting).toMatchObject([{ kind: "dispute", text: expect.stringContaining("no such word") }]);
  await w.decide("reject", "I want b.");
  expect((await w.resume({ yes: true })).waiting).toMatchObject([{ kind: "dispute" }]);
  expect(w.asked("executor")[1].latest).toContain("I want b.");

  await w.decide("approve");
  expect([(await w.resume()).status, w.has("a")]).toEqual(["complete", true]);
});

test("dropping the only check that failed does not make a job that did nothing complete", async () => {
  const w = await sums([], {
    files: { "src/add.sh": "add() { echo $(($1 + $2)); }\n" },
    planner: [plan([{ id: "work", checks: [WRONG] }])],
    executor: [dispute()],
  });
  await w.start();
  await w.decide("approve");
  expect(await w.resume()).toMatchObject({ status: "needs_human", reason: "The job has changed nothing." });
});
