import { expect, test } from "vitest";
import { askOnce } from "../support/ask-once.js";
import { provider } from "../support/hosted.js";
import { CANNOT_DISABLE_THINKING, SEND_BETWEEN_TOOLS } from "../support/providers/anthropic.js";

const DISABLED = { thinking: { type: "disabled" } };
const BETWEEN_TOOLS = { thinking: { type: "between_tools" } };
const LOW_EFFORT = { output_config: { effort: "low" } };
const thinkingIn = ({ body: { thinking, output_config } }) => ({ thinking, output_config });

test.for([
  ["claude-haiku-4-5", DISABLED],
  ["claude-sonnet-5", DISABLED],
  ["claude-opus-5", DISABLED],
  ["claude-sonnet-5-5", BETWEEN_TOOLS],
  ["claude-opus-5-5", LOW_EFFORT],
  ["claude-fable-5-1", LOW_EFFORT],
])("reasoning: none asks %s for %j", async ([model, expected]) => {
  const server = await provider("anthropic", { delegate: ["Done."] }, { model });
  await askOnce(server, { reasoning: "none" });
  expect(server.requests.map(thinkingIn)).toEqual([expected]);
});

test.for([
  [BETWEEN_TOOLS, SEND_BETWEEN_TOOLS],
  [LOW_EFFORT, CANNOT_DISABLE_THINKING],
])("a newer Claude that refuses to disable thinking is asked for %j from then on", async ([expected, message]) => {
  const delegate = [{ error: 400, message }, "Done.", "Done."];
  const server = await provider("anthropic", { delegate }, { model: "claude-next" });
  await askOnce(server, { reasoning: "none" });
  await askOnce(server, { reasoning: "none" });
  expect(server.requests.map(thinkingIn)).toEqual([DISABLED, expected, expected]);
});
