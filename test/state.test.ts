import { expect, test } from "vitest";
import { StateAnnotation } from "../src/state.js";

/* What schema 5 and before stored, as it is read today. */

const loaded = (channel, stored) => StateAnnotation.spec[channel].fromCheckpoint(stored).get();

test.for([
  [
    { steps: 2, preview: "p", mustAct: true },
    { phase: "working", steps: 2, preview: "p" },
  ],
  [
    { steps: 2, step: 9, reply: 7, claim: "c" },
    { phase: "calling", steps: 2, step: 9, reply: 7, cursor: 0, claim: "c" },
  ],
  [
    { steps: 2, claim: "c", point: "step:9" },
    { phase: "verifying", steps: 2, claim: "c", point: "step:9" },
  ],
  [
    { steps: 0, objection: "No." },
    { phase: "verifying", steps: 0, objection: "No." },
  ],
])("the turn %j gets its phase", ([stored, turn]) => {
  expect([loaded("turn", stored), loaded("turn", turn)]).toEqual([turn, turn]);
});

test("what waits gets as fields the lines of its text that code reads", () => {
  const check = { id: "m1", kind: "milestone", text: "Is it good?\n\nThe files are here.", opinion: "key" };
  const action = { id: "a2", kind: "action", text: "pay {}\nIt was used before.", tool: "pay", args: {}, index: 0 };
  const question = { id: "q3", kind: "question", text: "Two\nlines?" };
  expect(loaded("waiting", [check, action, question])).toEqual([
    { ...check, question: "Is it good?" },
    { ...action, warning: "It was used before." },
    question,
  ]);
});
