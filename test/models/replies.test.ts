import { expect, test } from "vitest";
import { promptOf } from "../../src/context/messages.js";
import { addressedTo } from "../../src/models/authorship.js";
import { plainMessages } from "../../src/models/plain-messages.js";

test("a reply that schema 5 stored gives its reasoning back to its own model, and to no other", () => {
  const signature = { extra_content: { google: { thought_signature: "s" } } };
  const calls = [{ id: "a", name: "list_files", args: "{}", extra: signature }];
  const stored = { kind: "reply", id: 1, model: "m", text: "", calls, extra: { reasoning_content: "why" } };
  const prompt = promptOf({ system: "s", brief: "b", tools: [] }, [stored]);
  const sentTo = (author) => plainMessages(addressedTo(author, prompt))[2];

  expect(sentTo("openai-compatible:m")).toMatchObject({ reasoning_content: "why", tool_calls: [signature] });
  expect(JSON.stringify([sentTo("anthropic:m"), sentTo("openai-compatible:n")])).not.toMatch(/why|signature/);
});
