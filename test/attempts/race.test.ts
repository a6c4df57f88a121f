import { expect, test } from "vitest";
import { write } from "../support/calls.js";
import { copiesOf, isFirstCall } from "../support/parallel.js";
import { reaching, tally } from "../support/tally.js";
import { gate, until } from "../support/world.js";

const never = () => gate().opened;

test("the first racer to pass wins, and the others are ended in mid-call and leave nothing", async () => {
  const executor = async (request) => {
    const { model } = request.body;
    if (model !== "quick") return isFirstCall(request) ? write(`of-${model}`) : never();
    await until(() => w.asked("executor").length === 5);
    return reaching(12);
  };
  const w = await tally({ executor });
  const status = await w.start({ race: ["slow", "quick", "slower"] });

  expect(status).toMatchObject({ status: "complete", summary: "Reached 12." });
  expect(await w.sh("ls")).toMatch(/^level\ntest\n?$/);
  expect(copiesOf(w, status.thread)).toEqual([]);
  const report = await w.report();
  expect(report).toMatch(/racer 2: quick \(1 step, .*\) won\./);
  expect(report).toMatch(/racer 3: slower \(.*\) was ended, as another had won\./);
});
