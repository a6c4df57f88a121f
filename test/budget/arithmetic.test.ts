import fc from "fast-check";
import { expect, test } from "vitest";
import { affordableOutput } from "../../src/budget/limits.js";
import { shareFor } from "../../src/budget/share.js";
import { parseJob } from "../../src/job/parse.js";
import { statedPrice } from "../../src/models/prices.js";
import { NO_PLAN } from "../../src/plan/plan.js";
import { holds } from "../support/property.js";

test("the shares of open siblings add up to what is left", () => {
  holds(fc.array(fc.boolean(), { minLength: 1 }), fc.nat(1000), (kinds, steps) => {
    const milestones = kinds.map((expand, index) => ({ id: `m${index}`, expand, status: "pending" }));
    const { budget } = parseJob({ goal: "x", budget: { cost: 2000 } });
    const shares = milestones.map((each) =>
      shareFor({ ...NO_PLAN, milestones }, each, budget, { steps, cost: steps, tokens: 0, timeMs: 0 }, 0),
    );
    expect(shares.reduce((sum, { cost }) => sum + cost - steps, 0)).toBeCloseTo(2000 - steps);
    for (const share of shares) expect(share.steps).toBeLessThanOrEqual(budget.steps);
  });
});

test("a reservation never exceeds what is left of any budget", () => {
  const price = statedPrice({ input: 3, output: 15 });
  holds(fc.nat(50_000), fc.nat(300), fc.nat(20_000), (tokens, tenthsOfCents, inputTokens) => {
    const budget = { tokens: 50_000, cost: 0.3 };
    const spent = { tokens, cost: tenthsOfCents / 1000 };
    const output = affordableOutput(budget, spent, { inputTokens, maxOutputTokens: 8192, price });
    const fits = (count) =>
      tokens + inputTokens + count <= 50_000 &&
      price({ input: inputTokens, cached: 0, written: inputTokens, output: count }) <= 0.3 - spent.cost;
    expect(typeof output === "number" ? fits(output) : !fits(256)).toBe(true);
  });
});
