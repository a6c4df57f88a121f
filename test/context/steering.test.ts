import fc from "fast-check";
import { expect, test } from "vitest";
import { addNote, newNotes } from "../../src/context/steering.js";
import { call, making, obliging } from "../support/calls.js";
import { world } from "../support/world.js";

test("the inbox's notes are taken in once, and the newest ends up last", () => {
  const notes = fc.array(fc.constantFrom("a", "b", "c", "d"));
  const takesIn = (earlier, posted) => {
    const steering = earlier.reduce(addNote, []);
    const inbox = { steering: posted.map((text, id) => ({ id, text })) };
    const after = newNotes(steering, inbox).reduce(addNote, steering);
    expect(after).toEqual(posted.reduce(addNote, steering));
    expect(newNotes(after, inbox)).toEqual([]);
  };
  fc.assert(fc.property(notes, notes, takesIn), { seed: 22, numRuns: 500 });
});

test("a note that is given again after another is the one that counts", async () => {
  const steering = (note) => () => w.longhaul.steer(w.name, note).then(() => call("list_files", {}));
  const w = await world({ executor: [steering("Use tabs"), steering("Use spaces"), steering("Use tabs"), obliging] });
  await w.run({ milestones: [making("m")] });
  expect(
    w
      .asked("executor")[3]
      .text.match(/Use \w+s\b/g)
      .filter((note) => /tabs|spaces/.test(note))
      .at(-1),
  ).toBe("Use tabs");
  expect((await w.longhaul.show(w.name, "milestone:m")).state.steering).toEqual(["Use spaces", "Use tabs"]);
});
