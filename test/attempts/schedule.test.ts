import fc from "fast-check";
import { expect, test } from "vitest";
import { schedule } from "../../src/attempts/strategies/schedule.js";
import { holds } from "../support/property.js";

const situations = fc.record({
  statuses: fc.array(fc.constantFrom("queued", "running", "sleeping", "needs_human", "stopped", "merging"), {
    maxLength: 8,
  }),
  parallel: fc.integer({ min: 2, max: 6 }),
  halted: fc.constant(false),
  unbegun: fc.nat(6),
  hasSerialRetry: fc.boolean(),
});
const countOf = ({ statuses }, ...wanted) => statuses.filter((status) => wanted.includes(status)).length;

test("no more children are set to work than there are places", () => {
  holds(situations, (situation) => {
    const { start, move } = schedule(situation);
    const places = Math.max(0, situation.parallel - countOf(situation, "running", "sleeping"));
    expect(start + (move.count ?? 0)).toBeLessThanOrEqual(places);
    expect(start).toBe(Math.min(places, countOf(situation, "queued")));
  });
});

test("the parent stops, asks or ends only when no child can get on, and ends only when nothing is left", () => {
  holds(situations, (situation) => {
    const { kind } = schedule(situation).move;
    if (["ask", "stop", "end", "alone"].includes(kind)) expect(countOf(situation, "running", "merging")).toBe(0);
    if (kind === "ask") expect(countOf(situation, "queued", "sleeping")).toBe(0);
    const isOver = situation.statuses.length + situation.unbegun === 0 && !situation.hasSerialRetry;
    expect(kind === "end").toBe(isOver);
  });
});

test("once the budget has halted a child, no item is begun", () => {
  holds(situations, (situation) => {
    const { kind } = schedule({ ...situation, statuses: [...situation.statuses, "stopped"], halted: true }).move;
    expect(["assign", "alone", "end"]).not.toContain(kind);
  });
});
