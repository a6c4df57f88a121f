import fc from "fast-check";
import { expect, test } from "vitest";
import { planPruning } from "../../src/db/pruning.js";
import { holds } from "../support/property.js";

test("pruning keeps what is needed, every end and fork, and who descends from whom", () => {
  holds(
    fc.array(fc.record({ back: fc.nat(6), needed: fc.nat(9) }), { minLength: 1, size: "medium" }),
    fc.integer({ min: 1, max: 4 }),
    (shape, newest) => {
      const links = shape.map(({ back, needed }, index) => ({
        id: `${index}`,
        parent: index === 0 ? null : `${back < 5 ? index - 1 : index >> 1}`,
        needed: needed === 0,
      }));
      const { doomed, parents } = planPruning(links, newest);
      const line = (id, parentOf) => (id === null ? [] : [id, ...line(parentOf(id), parentOf)]);
      for (const [index, { id, needed }] of links.entries()) {
        const children = links.filter(({ parent }) => parent === id).length;
        expect(doomed.includes(id)).toBe(!needed && index > 0 && children === 1 && index < links.length - newest);
        if (doomed.includes(id)) continue;
        const before = line(id, (each) => links[each].parent).filter((each) => !doomed.includes(each));
        expect(line(id, (each) => parents.get(each) ?? links[each].parent)).toEqual(before);
      }
    },
  );
});
