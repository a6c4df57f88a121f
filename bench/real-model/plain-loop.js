// The loop that Longhaul is compared with: call the model, run its calls, and stop when it says that it is done.
// It has Longhaul's own file tools and sandboxed shell, with the same descriptions and errors.

import { Checkout } from "../../dist/checkout/checkout.js";
import { Guarded } from "../../dist/checkout/guarded.js";
import { openSite } from "../../dist/checkout/site.js";
import { notes } from "../../dist/context/prompts/notes.js";
import { readArguments, specOf, withIgnoredArguments } from "../../dist/tools/tool.js";
import { toolsFor } from "../../dist/tools/toolbox.js";

const RULES = `You carry out a task in a folder of files. Nobody is watching, so act by calling tools.
- Read a file before you change it. Paths are relative to the folder.
- Fix causes. Never weaken a test or special-case a check.
- When the task is done, call finish.`;

const FINISH = {
  name: "finish",
  description: "Say that the task is done.",
  parameters: { type: "object", properties: { summary: { type: "string" } } },
};
const RESULT_CHARS = 2000;

/**
 * Returns whether the model said that it was done, and was believed.
 * @param chat One model call, or undefined if the budget cannot cover it.
 * @param objection Called each time the model says that it is done. If it returns a text, the loop goes on with that.
 */
export async function plainLoop({ job, home, shell, messages }, chat, objection) {
  const folder = job.workspace.path;
  const site = await openSite(job, { home, env: process.env }, "plain");
  await site.snapshots.take();
  const checkout = new Checkout(site, shell, new Guarded(folder, { protect: [], freeze: [], hide: [] }), "");
  const workspace = Object.assign(checkout, { beforeWrite() {} });
  const context = { workspace, shell, pageChars: RESULT_CHARS, skills: [], signal: new AbortController().signal };
  const tools = toolsFor(job, shell, []);
  async function run(call) {
    const tool = tools.find(({ name }) => name === call.name);
    if (!tool) return notes.unknownTool(call.name, [...tools.map(({ name }) => name), FINISH.name]);
    const read = readArguments(tool, call);
    const text = read.error ?? (await tool.run(read.args, context).catch(({ message }) => ({ text: message }))).text;
    return withIgnoredArguments(tool, call, { text: text.slice(0, RESULT_CHARS) }).text;
  }

  // Longhaul shows its executor the folder too.
  const brief = `It is done when this passes: run \`${job.done_when[0].run}\`\n\nThe folder holds:\n${(await workspace.listFiles()).join("\n")}`;
  messages.push({ role: "system", content: `${RULES}\n\n# Goal\n${job.goal}` }, { role: "user", content: brief });
  for (;;) {
    const { message, finish_reason } = (await chat(messages, [...tools.map(specOf), FINISH])) ?? {};
    if (!message) return false;
    if (finish_reason === "length") {
      messages.push({ role: "user", content: notes.cutOff });
      continue;
    }
    messages.push(message);
    for (const { id, function: call } of message.tool_calls ?? [{ function: FINISH }]) {
      const content =
        call.name === FINISH.name ? await objection() : await run({ name: call.name, args: call.arguments });
      if (content === undefined) return true;
      messages.push(id ? { role: "tool", tool_call_id: id, content } : { role: "user", content });
    }
  }
}
