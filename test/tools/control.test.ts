import { expect, test } from "vitest";
import { submitPlan } from "../../src/tools/control.js";
import { readArguments, specOf } from "../../src/tools/tool.js";

test("a plan that fills in every field as the planner is shown it is accepted", () => {
  const check = specOf(submitPlan).parameters.properties.milestones.items.properties.checks.items;
  const sample = { string: "5m", number: 5 };
  const filled = Object.fromEntries(Object.entries(check.properties).map(([key, { type }]) => [key, sample[type]]));
  const args = JSON.stringify({ milestones: [{ id: "m", checks: [filled] }] });
  expect(readArguments(submitPlan, { name: "submit_plan", args })).toHaveProperty("args");
});
