// A SIMULATION of how errors compound. The model is scripted, and silently botches 1% of its steps, by a seeded draw.
//
//   node bench/compounding.js [trials] [share of slips that a check catches]
//
// A job is 300 items of one step each. The plain loop takes the same model's replies and believes them.
import { createHash } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { defineCheck, defineTool, Longhaul } from "../dist/index.js";
import { scriptedModel } from "../dist/testing/index.js";
import { round } from "./harness.js";

const [trials = 50, caught = 1] = process.argv.slice(2).map(Number);
const ITEMS = 300;
const SLIP = 0.01;
const draw = (...seed) => createHash("sha256").update(seed.join()).digest().readUInt32BE() / 2 ** 32;
const answer = (trial, item, attempt) => (draw("slip", trial, item, attempt) < SLIP ? -1 : item * item);
const isRight = (work) => work.filter(({ value }, item) => value === item * item).length === ITEMS;

const home = join(mkdtempSync(join(tmpdir(), "longhaul-bench-")), "home");
const totals = { plain: 0, longhaul: 0, falselyComplete: 0, steps: 0 };
for (let trial = 1; trial <= trials; trial++) {
  const plain = [];
  for (let item = 1; item <= ITEMS; item++) plain[item] = { value: answer(trial, item, 1) };
  totals.plain += Number(isRight(plain));

  const work = [];
  const model = await scriptedModel({
    executor({ milestone }) {
      model.requests.length = 0;
      const item = Number(milestone.split(".")[1]);
      return [
        { name: "put", args: { item, value: answer(trial, item, (work[item]?.attempt ?? 0) + 1) } },
        { name: "finish_milestone" },
      ];
    },
  });
  // The results are kept in memory, which spares 15,000 snapshots.
  const put = defineTool({
    name: "put",
    description: "Hand in an item's result.",
    effect: "read",
    schema: z.object({ item: z.number(), value: z.number() }),
    run({ item, value }) {
      work[item] = { value, attempt: (work[item]?.attempt ?? 0) + 1 };
    },
  });
  // A slip that a check misses, it misses every time.
  const square = defineCheck({
    name: "square",
    run: ({ item }) =>
      work[item] !== undefined &&
      (work[item].value === item * item || draw("catch", trial, item, work[item].attempt) >= caught),
  });
  const longhaul = new Longhaul({
    env: { ...process.env, ...model.env, LONGHAUL_HOME: home },
    tools: [put],
    checks: [square],
  });
  const milestones = [
    { id: "square", for_each: { count: ITEMS }, checks: [{ use: "square", with: { item: "{item}" } }] },
  ];
  const { status, steps } = await longhaul.run({ goal: "Square each number.", milestones });
  totals.longhaul += Number(status === "complete" && isRight(work));
  totals.falselyComplete += Number(status === "complete" && !isRight(work));
  totals.steps += steps;
  await Promise.all([longhaul.close(), model.close()]);
  console.error(`trial ${trial}: ${status} in ${steps} steps`);
}
console.log(`Simulation, ${trials} trials, checks that catch ${caught * 100}% of slips:`, {
  "plain loop correct": totals.plain,
  "Longhaul correct": totals.longhaul,
  "Longhaul complete but wrong": totals.falselyComplete,
  "extra steps, %": round((totals.steps / trials / ITEMS - 1) * 100, 2),
});
