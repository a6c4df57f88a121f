import fc from "fast-check";
import { expect, test } from "vitest";
import { route } from "../../src/graph/routes.js";
import { MIGRATION } from "../../src/state-migration.js";
import { holds } from "../support/property.js";

test("a stopped thread is never routed to work, and a reply's calls run before the next model call", () => {
  const milestone = fc.record({ status: fc.constantFrom("pending", "active", "done") });
  const state = fc.record({
    status: fc.constantFrom("running", "complete", "cancelled", "halted", "needs_human"),
    waiting: fc.array(fc.record({ kind: fc.constantFrom("stopped", "action") }), { maxLength: 2 }),
    turn: fc.record({ reply: fc.nat(), claim: fc.string() }, { requiredKeys: [] }).map(MIGRATION.turn),
    planning: fc.constantFrom(null, {}),
    plan: fc.record({ milestones: fc.array(milestone, { maxLength: 3 }) }),
    window: fc.constantFrom({}, { fold: "full" }),
    effects: fc.constantFrom({}, { undo: {} }),
  });
  holds(state, (given) => {
    const next = route(given);
    const stopped = given.status !== "running" || given.waiting.length > 0;
    expect(["human", "reporter"].includes(next)).toBe(stopped);
    if (next === "executor")
      expect([given.turn.reply, given.turn.claim, given.effects.undo]).toEqual(Array(3).fill(undefined));
    if (next === "compactor" && !given.planning) expect(given.turn.reply).toBeUndefined();
  });
});
