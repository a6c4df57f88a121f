import fc from "fast-check";
import { expect, test } from "vitest";
import { planCut } from "../../src/context/cut.js";
import { addReceipts, NO_KNOWLEDGE } from "../../src/context/knowledge.js";
import { toMessages } from "../../src/context/messages.js";
import { suspects } from "../../src/context/set-aside.js";
import { plainTurns } from "../../src/models/plain-messages.js";
import { estimateTokens } from "../../src/models/sizes.js";
import { conversationFault } from "../../src/testing/strict.js";
import { holds } from "../support/property.js";

const words = fc.string({ minLength: 1, maxLength: 200, size: "max" });
const note = words.map((text) => [{ kind: "note", text }]);
const call = fc.record({
  id: fc.constantFrom("", "a", "b"),
  name: fc.string(),
  args: fc.constantFrom("{}", '{"a":', ""),
});
/** A reply with its results, among which a resume may have put a note. */
const turn = fc
  .tuple(fc.array(fc.tuple(call, words, fc.oneof(note, fc.constant([]))), { maxLength: 3 }), fc.string())
  .map(([calls, text]) => [
    { kind: "reply", text, calls: calls.map(([each]) => each) },
    ...calls.flatMap(([, result, before]) => [...before, { kind: "result", text: result }]),
  ]);
const entries = fc.array(fc.oneof(turn, note)).map((groups) => groups.flat().map((entry, id) => ({ ...entry, id })));

test("a cut never parts a call from its result, and what stays fits and is accepted", () => {
  holds(entries, fc.nat(600), fc.nat(600), (all, keep, most) => {
    const kept = all.slice(planCut(all, keep, most));
    const count = (kind) => kept.filter((entry) => entry.kind === kind);
    expect(count("result")).toHaveLength(count("reply").flatMap(({ calls }) => calls).length);
    const tokens = kept.reduce((sum, entry) => sum + estimateTokens(entry), 0);
    expect(tokens).toBeLessThanOrEqual(count("reply").length > 1 ? keep : Math.max(keep, most));
    expect(conversationFault(plainTurns(toMessages(kept)))).toBeUndefined();
    expect(planCut(all, 1e9, 1e9)).toBe(0);
  });
});

test("each prompt extends the last, once that one has been answered", () => {
  holds(entries, entries, turn, (earlier, later, answer) => {
    const numbered = (all) => all.map((entry, id) => ({ ...entry, id }));
    const before = toMessages(numbered(earlier));
    const [reply, ...results] = answer;
    const after = toMessages(numbered([...earlier, { ...reply, text: "Said." }, ...results, ...later]));
    expect(after.slice(0, before.length)).toEqual(before);
  });
});

test("the guesses at what a provider refused end with all but the owner's words, and each gives a valid prompt", () => {
  holds(entries, words, (all, owners) => {
    const turns = [...all, { kind: "note", text: `The owner says: ${owners}`, id: all.length }];
    const guesses = suspects(turns, "refused", [owners]);
    const open = all.filter(({ kind, text }) => kind !== "note" || !text.includes(owners));
    expect(guesses.length).toBeLessThanOrEqual(9);
    expect(new Set(guesses.flat())).toEqual(new Set(open.map(({ id }) => id)));
    for (const setAside of guesses) {
      const messages = plainTurns(toMessages([...turns, { kind: "note", text: "Set aside.", setAside }]));
      expect([conversationFault(messages), messages.at(-1).content]).toEqual([
        undefined,
        expect.stringContaining(owners),
      ]);
    }
  });
});

test("receipts stay within their bound, and one with outside effects outlasts any number of others", () => {
  const receipt = fc.record({ text: words, reach: fc.constantFrom("none", "files") });
  holds(fc.array(fc.array(receipt)), (batches) => {
    const sent = { text: "sent the note", reach: "outside" };
    const { receipts } = [[sent], ...batches].reduce(
      (knowledge, batch) => addReceipts(knowledge, batch, "m", { receiptChars: 500 }),
      NO_KNOWLEDGE,
    );
    expect(receipts.map(({ text }) => text).join("").length).toBeLessThanOrEqual(500);
    expect(receipts.at(-1)).toMatchObject(sent);
  });
});
