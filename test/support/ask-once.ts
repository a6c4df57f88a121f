import { parseJob } from "../../src/job/parse.js";
import { chatWith } from "../../src/models/call.js";
import { userSays } from "../../src/models/chat.js";
import { resolveModel } from "../../src/models/resolve.js";

const tools = [{ name: "pay", description: "d", parameters: { type: "object" } }];

/** One call to a stand-in, without a thread. Its script sees a delegate. */
export function askOnce({ env }, config = {}, onProgress = undefined) {
  const chat = chatWith(resolveModel("executor", parseJob({ goal: "g", models: { default: config } }), {}, { env }));
  const options = { maxOutputTokens: 2000, signal: new AbortController().signal, onProgress };
  return chat({ system: "s", messages: [userSays("Go.")], tools }, options);
}
