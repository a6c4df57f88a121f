import { expect, test } from "vitest";
import { finish, write } from "../support/calls.js";
import { each } from "../support/items.js";
import { isFirstCall } from "../support/parallel.js";
import { inPlace, world } from "../support/world.js";

const itemsOf = ({ text }) => /^Current milestone: [^:]+: (.*)$/m.exec(text)[1].replaceAll("Do ", "").split("; ");
const checks = [{ file: "out/{item}", contains: "good" }];

test.for([1, 2])(
  "a batch shares a conversation, and only its failed items go back, with parallel: %i",
  async (parallel) => {
    const executor = (request) =>
      isFirstCall(request)
        ? [...itemsOf(request).map((item) => write(`out/${item}`, item === "b" ? "bad" : "good")), finish()]
        : [write("out/b", "good"), finish()];
    const w = await world({ executor });
    const status = await w.run({ milestones: [each([..."abcde"], { batch: 3, parallel, checks })] });

    expect(status).toMatchObject({ status: "complete", steps: 3, milestones: [{ items: { done: 5 } }] });
    const { latest } = w.asked("executor").find((request) => !isFirstCall(request));
    expect([...new Set(latest.split("is not done")[1].match(/out\/\w/g))]).toEqual(["out/b"]);
    expect((await w.report()).match(/\[x\] all\.\d `\w`/g)).toHaveLength(5);
  },
);

test.for([1, 2])(
  "an item that never passes fails alone, and its files are put back, with parallel: %i",
  async (parallel) => {
    const executor = (request) => [
      ...itemsOf(request).map((item) => write(`out/${item}`, item === "1" ? "bad" : "good")),
      finish(),
    ];
    const w = await world({ executor }, { "out/1": "the owner's" }).then(inPlace);
    const milestones = [each(["1", "10", "2"], { batch: 3, parallel, checks })];
    const { waiting, steps } = await w.run({ milestones, budget: { attempts: 1 } });

    expect([waiting[0].text, steps]).toEqual([expect.stringMatching(/2 of 3 items done. Not done: 1 \(/), 1]);
    expect(["1", "10", "2"].map((item) => w.read(`out/${item}`))).toEqual(["the owner's", "good", "good"]);
  },
);

test("parallel and batch are refused past their limits, and without for_each", async () => {
  const w = await world();
  await expect(w.run({ milestones: [each(3, { parallel: 65 })] })).rejects.toThrow("parallel: may be at most 64");
  await expect(w.run({ milestones: [each(3, { batch: 101 })] })).rejects.toThrow("batch: may be at most 100");
  await expect(w.run({ budget: { parallel: 1000 } })).rejects.toThrow("at most 64");
  await expect(w.run({ milestones: [each(undefined, { parallel: 2 })] })).rejects.toThrow(
    "needs for_each to have parallel",
  );
});
