import { expect, test } from "vitest";
import { fieldsOf, wordsOf } from "../../src/events/stored.js";

test("an event that was stored as words keeps them, and a proof or an opinion in it still counts", () => {
  const restore = { kind: "restore", text: "Undid it: a", detail: "git archive" };
  expect(wordsOf({ rescued: "added by the migration", ...restore })).toStrictEqual(restore);
  expect(fieldsOf({ kind: "verified", text: "Passed.", detail: "digest" })).toMatchObject({ proof: "digest" });
  expect(fieldsOf({ kind: "opinion", text: "Yes.", detail: "digest" })).toMatchObject({ key: "digest" });
});
