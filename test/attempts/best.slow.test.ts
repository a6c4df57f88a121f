import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { finish, giveUp, making, plan, read, write } from "../support/calls.js";
import { reaching, tally, WORK } from "../support/tally.js";

const inCheckout = ({ checkout }, path) => readFileSync(join(checkout, path), "utf8");

test("a worse attempt is undone, the next is told the best one's diff and failure, and a stuck job ends on the best", async () => {
  const w = await tally({ executor: [reaching(11), reaching(5, write("junk")), reaching(7)] });
  const status = await w.start({ budget: { replans: 0 } });

  expect(status).toMatchObject({ status: "needs_human", best: { tests: { passed: 11, failed: 1 } } });
  expect(status.reason).toContain("passes 11 of 12 tests");
  expect(inCheckout(status, "level")).toBe("11\n");
  expect(await w.listCheckout()).not.toContain("junk");
  const third = w.asked("executor")[2].text;
  expect(third).toContain("-3\n+11");
  expect(third).toContain("wanted 12, got 11");
  expect(third).toMatch(/has been undone[^+]*got 5/);
  expect(third).not.toContain("junk");
  expect(w.read("level")).toBe("3\n");
  expect(await w.report()).toMatch(/Last failing check.*gone back to the best attempt.*got 7/s);
});

test("a job that runs out of budget ends on its best attempt, which keeps the edits that the owner makes next", async () => {
  const w = await tally({ executor: [reaching(11), write("level", "2\n"), reaching(4), reaching(12)] });
  const halted = await w.start({ budget: { steps: 2 } });
  expect(halted.status).toBe("halted");
  expect(halted.reason).toContain("passes 11 of 12 tests");
  expect(inCheckout(halted, "level")).toBe("11\n");

  await w.longhaul.prune(w.name, { keep: 1 });
  w.write({ "notes.txt": "mine" });
  expect((await w.resume({ budget: { steps: 9 } })).status).toBe("complete");
  expect(w.asked("executor")[3].text).toContain("-3\n+11");
  expect([w.read("level"), w.read("notes.txt")]).toEqual(["12\n", "mine"]);
});

test("after a replan the executor is shown the attempt that was undone", async () => {
  const w = await tally({ planner: [plan([WORK])], executor: [reaching(11), reaching(12)] });
  expect((await w.start({ budget: { attempts: 1 } })).status).toBe("complete");
  expect(w.asked("executor")[1].text).toMatch(/passed 11 of 12 tests, and has been undone.*\+11/s);
});

test("an attempt that is still gaining is not failed for its steps, and one that loops on passing work is verified", async () => {
  const steps = [5, 9, 12].map((level) => write("level", `${level}\n`));
  const w = await tally({ executor: ({ index }) => steps[index] ?? read("level") });
  const status = await w.start({ budget: { milestone_steps: 1, attempts: 1, replans: 0 } });
  expect(status.status).toBe("complete");
  expect(await w.logs("setback")).toEqual([]);
});

test("a stronger model gets its turn only when the attempts are spent, and the next milestone is the first model's", async () => {
  const executor = ({ body, milestone, index }) => {
    if (milestone === "next") return [write("next"), finish()];
    return { scripted: reaching(9 - index), middle: giveUp("too hard"), strong: reaching(12) }[body.model];
  };
  const w = await tally({ executor });
  const price = { input: 1000, output: 1000 };
  const status = await w.start({
    milestones: [WORK, making("next")],
    models: { escalate: ["middle", { model: "strong", price }] },
    budget: { attempts: 2 },
  });

  expect(status.status).toBe("complete");
  const requests = w.asked("executor");
  expect(requests.map(({ body }) => body.model)).toEqual(["scripted", "scripted", "middle", "strong", "scripted"]);
  expect(requests[3].body.messages.filter(({ role }) => role === "assistant")).toEqual([]);
  expect(requests[3].text).toContain("-3\n+9");
  const report = await w.report();
  expect(report).toContain("work: strong takes over from middle.");
  expect(report).toMatch(/executor, strong: 1 call, [\d,]+ tokens, [\d.]+ USD/);
});

test("a cost budget is refused at the start if a model to escalate to has no price", async () => {
  const w = await tally({});
  const models = { escalate: ["unheard-of"], planner: { price: { input: 1, output: 1 } } };
  await expect(
    w.start({ models: { ...models, executor: models.planner, summarizer: models.planner }, budget: { cost: 1 } }),
  ).rejects.toThrow(/price of "unheard-of"/);
});

test("a small file that the task names is shown at once, unless it is hidden", async () => {
  const w = await tally(
    { executor: [reaching(12)] },
    { "src/a.txt": "SHOWN", "src/b.txt": "UNNAMED", "held.txt": "HIDDEN" },
  );
  await w.start({ goal: "Mend `src/a.txt`, and see held.txt.", workspace: { hide: ["held.txt"] } });
  expect(w.asked("executor")[0].text).toContain("src/a.txt holds:\nSHOWN");
  expect(w.asked("executor")[0].text).not.toMatch(/UNNAMED|HIDDEN/);
});
